"""How much recording a function has earned.

It counts ops and not seconds, so that the same calls are compiled on every run and every machine.
"""

FREE_KINDS = 3  # as for training, its last batch and evaluation, whatever their size
ALLOWANCE = 6000  # ops that may be compiled besides, which is a pause of about a second
LEAST_COST = 150  # of a kind, however few its ops
WATCHING = 0.15  # what watching a call costs, beside compiling it
# What a call earns, as a share of what compiling it costs.
EAGER_CALL, COMPILED_CALL = 1 / 600, 1 / 40


class Budget:
    def __init__(self) -> None:
        self.credit, self.free, self.ops = float(ALLOWANCE), FREE_KINDS, 0

    @property
    def allows(self) -> bool:
        return self.free > 0 or self.credit > 0

    def watched(self, ops: int) -> None:
        self.ops = ops
        if not self.free:
            self.credit -= WATCHING * (ops + LEAST_COST)

    def recorded(self, ops: int) -> None:
        if self.free:
            self.free -= 1
        else:
            self.credit -= ops + LEAST_COST

    def earn(self, compiled_calls: int) -> None:
        """For one eager call, and the compiled ones since the last."""
        earned = self.ops * (EAGER_CALL + compiled_calls * COMPILED_CALL)
        self.credit = min(self.credit + earned, ALLOWANCE)
