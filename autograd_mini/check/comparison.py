"""Judge claimed slopes against measured ones, at a point and, where that is unclear, beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from autograd_mini.check.differences import USUAL_STEP, climb, unprompted
from autograd_mini.check.point import SMALL, Claim, Point
from autograd_mini.check.reals import name_of
from autograd_mini.core.arrays import Array
from autograd_mini.ops.magnitude import norm

PROJECTIONS = 3
SHARP = 1e-3  # a measured slope confirms a claim only if it is at least this precise
NUDGE = 1e-3
MANY = 8  # variables; probing each of more would take time in the square of a model's depth


class Fault(NamedTuple):
    """A probe that refutes a claim."""

    gap: float
    direction: Array
    weights: Array
    step: float


@dataclass
class Verdict:
    """What the probes of one variable found."""

    error: float = 0.0
    confirmed: bool = False  # some slope other than zero was measured, and matched
    blurred: bool = False  # some slope could not be measured: a kink, or rounding
    moved: bool = False  # so it was measured beside the point
    worst: Fault | None = None
    grouped: bool = False


class Mismatch(NamedTuple):
    variable: str
    entry: str
    claimed: float
    measured: float

    def __str__(self) -> str:
        return (
            f"worst element: {self.entry}\n"
            f"  backward gives     {self.claimed:.9g}\n"
            f"  finite differences {self.measured:.9g}"
        )


class Outcome(NamedTuple):
    verdicts: dict[str, Verdict]
    mismatch: Mismatch | None = None
    only_here: bool = False  # the mismatch is gone beside the point


def only(vector: Array, index: int | Array) -> Array:
    """`vector` with zeros everywhere else."""
    kept = np.zeros_like(vector)
    kept[index] = vector[index]
    return kept


def trials(point: Point, name: str) -> Iterator[tuple[Array, Claim]]:
    """The directions in which to move a variable, each with the claim that it tests."""
    units = point.units(name)
    if units.size <= SMALL:
        yield from ((direction, point.claim) for direction in np.diag(units) if direction.any())
    else:
        yield units * point.mix(units.size), point.claim
        even = np.maximum(units, units.mean()) * (units > 0)  # so that small elements count too
        yield from ((even * point.mix(units.size), point.claim) for _ in range(PROJECTIONS - 1))
    if not point.by_output:
        # In a sum of outputs the large ones hide the rest, so the two extremes go alone as well.
        x = point.numbers[name]
        for column in (np.where(units, x, np.inf).argmin(), np.where(units, x, -np.inf).argmax()):
            direction = only(units, int(column))
            moved = np.abs(point.change({name: USUAL_STEP * direction}))
            if moved.max() > 0:
                yield direction, point.one_output(int(moved.argmax()))


def judge(point: Point, name: str) -> Verdict:
    verdict, jacobians = Verdict(), point.claim.jacobians.values()
    steepest = max(np.fmax.reduce(np.abs(jacobian), None, initial=0) for jacobian in jacobians)
    for direction, claim in trials(point, name):
        claimed, scale, (measured, doubt, step) = point.probe(name, direction, claim)
        gap, sharp = np.abs(claimed - measured), doubt <= SHARP * scale
        wrong = gap > point.rtol * scale + doubt
        # Beside the other slopes, this one is zero both as claimed and as measured.
        negligible = scale + doubt <= point.rtol * steepest * norm(direction)
        relative = gap / np.where(scale > 0, scale, 1)
        verdict.error = max(verdict.error, relative.max(initial=0, where=sharp))
        verdict.confirmed |= bool((sharp & (scale > 0)).any())
        verdict.blurred |= claim is point.claim and bool((~sharp & ~wrong & ~negligible).any())
        if wrong.any():
            row = int(np.where(wrong, gap, 0).argmax())
            fault = Fault(gap[row] / norm(direction), direction, claim.weights[row], step[row])
            verdict.worst = max(verdict.worst or fault, fault, key=lambda fault: fault.gap)
    return verdict


def judge_all(point: Point, names: list[str]) -> dict[str, Verdict]:
    """Of many variables, those of about equal effect move together, unless that finds a fault."""
    groups: dict[float, list[str]] = {}
    for name in names if len(point.numbers) > MANY else ():
        if 0 < (effect := np.abs(point.claim.jacobians[name] * point.units(name)).max()) < np.inf:
            groups.setdefault(max(np.log10(effect) // 2, -10), []).append(name)
    verdicts: dict[str, Verdict] = {}
    for group in groups.values():
        if len(group) > 1 and (verdict := judge_together(point, group)):
            verdicts |= {name: replace(verdict) for name in group}
    return {name: verdicts.get(name) or judge(point, name) for name in names}


def judge_together(point: Point, names: list[str]) -> Verdict | None:
    verdict = Verdict(grouped=True)
    for _ in range(2 * PROJECTIONS):
        ways = {name: point.units(name) * point.mix(point.numbers[name].size) for name in names}
        claimed, scale, (measured, doubt, _) = point.probe_together(ways, point.claim)
        gap, sharp = np.abs(claimed - measured), doubt <= SHARP * scale
        if not (gap <= point.rtol * scale + doubt).all():
            return None
        relative = gap / np.where(scale > 0, scale, 1)
        verdict.error = max(verdict.error, relative.max(initial=0, where=sharp))
        verdict.confirmed |= bool((sharp & (scale > 0)).any())
        if (~sharp & (scale > 0)).any():  # so it will be judged again, beside the point
            return replace(verdict, blurred=True)
    return verdict


def is_smooth(point: Point) -> bool:
    """Whether slopes in random directions, which meet every kink, are sharp and add up."""
    for name in point.subject.variables:
        units = point.units(name)
        u, v = units * point.mix(units.size), units * point.mix(units.size)
        probes = [point.probe(name, way, point.claim, unprompted) for way in (u, v, -u - v)]
        values, doubts, _ = np.sum([slope for *_, slope in probes], axis=0)
        steepest = max(scale.max() for _, scale, _ in probes)
        if (
            np.abs(values) + doubts > SHARP * steepest + point.claim.rounding.unseen / USUAL_STEP
        ).any():
            return False
    return True


def first_mismatch(point: Point, verdicts: dict[str, Verdict]) -> Mismatch | None:
    return next((narrow(point, name, v.worst) for name, v in verdicts.items() if v.worst), None)


def narrow(point: Point, name: str, fault: Fault) -> Mismatch:
    """Narrow a wrong projection down to one input element and one output element."""

    def gap(direction: Array, claim: Claim) -> float:
        claimed, _, slope = point.probe(name, direction, claim, partial(climb, steps=[fault.step]))
        return float(np.abs(claimed - slope.value)[0])

    claim, x = point.pull_back(fault.weights[None]), point.numbers[name]
    column = bisect(fault.direction, lambda part: gap(part, claim))
    alone = only(fault.direction, column)
    row = bisect(fault.weights, lambda part: gap(alone, point.pull_back(part[None])))
    claimed, _, slope = point.probe(name, alone, point.one_output(row))
    source = name_of(name, point.subject.variables[name], column)
    entry = f"d {point.output_name(row)} / d {source}, at {source} = {x[column]:.9g}"
    return Mismatch(name, entry, claimed[0] / alone[column] + 0, slope.value[0] / alone[column] + 0)


def bisect(vector: Array, badness: Callable[[Array], float]) -> int:
    """The element of `vector` that is left after keeping the worse half, again and again."""
    suspects = np.flatnonzero(vector)
    while len(suspects) > 1:
        suspects = max(np.array_split(suspects, 2), key=lambda half: badness(only(vector, half)))
    return int(suspects[0])


def compare(here: Point) -> Outcome:
    """Judge each variable. Where this point gives no clear answer, judge it beside the point."""
    verdicts = judge_all(here, list(here.numbers))
    mismatch, excused = first_mismatch(here, verdicts), False
    unclear = [name for name, v in verdicts.items() if v.blurred or v.worst]
    if not unclear:
        return Outcome(verdicts)
    mixes = {name: here.mix(x.size) for name, x in here.numbers.items()}
    for side in (1, -1, 0):
        if side == 0:  # a last try, for elements too small to show in a sum
            unclear = [name for name in unclear if verdicts[name].blurred]
        with here.holding({n: nudged(here.numbers[n], mix, side) for n, mix in mixes.items()}):
            try:
                beside = Point(here.subject) if unclear else None
            except (ValueError, ArithmeticError):
                continue
            if beside is None or not np.array_equal(beside.finite, here.finite):
                continue
            again = judge_all(beside, unclear)
            if any(verdict.worst for verdict in again.values()):
                return Outcome(verdicts, mismatch or first_mismatch(beside, again))
        excused = True
        for name, verdict in again.items():
            verdict.moved = True
            verdict.confirmed |= verdicts[name].confirmed
            verdict.error = max(verdict.error, 0 if verdicts[name].worst else verdicts[name].error)
        verdicts |= again
    if mismatch and (not excused or is_smooth(here)):
        return Outcome(verdicts, mismatch, only_here=excused)
    return Outcome(verdicts)


def nudged(x: Array, mix: Array, side: int) -> Array:
    """A point close by, with no ties and no zeros. Every other element keeps its sign."""
    if side == 0:
        return np.asarray(x + NUDGE * np.copysign(np.maximum(np.abs(x), 1) * mix, x))
    return np.where(x == 0, NUDGE * side * mix, x * (1 + NUDGE * side * mix))
