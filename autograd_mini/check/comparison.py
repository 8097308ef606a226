"""Backward against finite differences, for one function at one point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from autograd_mini.check.anomaly import backward_anomaly
from autograd_mini.check.differences import SAFETY, Rounding, climb, measure
from autograd_mini.check.report import element
from autograd_mini.check.sandbox import Sandbox, Witness, graph_of, holding
from autograd_mini.core.backward import backpropagate
from autograd_mini.core.context import Observer, current_observer, setting
from autograd_mini.core.graph import Array, Node, norm
from autograd_mini.core.tensor import Tensor, wrap

SMALL = 64  # elements; up to this many are checked one by one
PROJECTIONS = 3
SHARP = 1e-3  # a measured slope confirms a claim only if it is at least this precise
NUDGE = 1e-3


@dataclass(frozen=True)
class Subject:
    """A function of some float64 leaves. Its argument says whether the graph will be needed."""

    call: Callable[[bool], dict[str, Tensor]]
    variables: dict[str, Tensor]
    sandbox: Sandbox
    rtol: float

    def values(self) -> Array:
        with self.sandbox.entered():
            return flattened(self.call(False))


def flattened(outputs: dict[str, Tensor]) -> Array:
    return np.concatenate([out._data.ravel() for out in outputs.values()], dtype=np.float64)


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


@dataclass
class Verdict:
    """What the probes of one variable found."""

    error: float = 0.0
    confirmed: bool = False  # some slope other than zero was measured, and matched
    blurred: bool = False  # some slope could not be measured: a kink, or rounding
    moved: bool = False  # so it was measured beside the point
    worst: tuple[float, Array, int] | None = None  # of the wrong ones: gap, direction and row


class Gauge(Observer):
    """Watches a backward pass for the size of its terms, which sets the size of rounding."""

    def __init__(self) -> None:
        self.term, self.gradient = 0.0, 1.0
        self.anomaly: str | None = None

    def differentiated(self, node: Node, index: int, grad: Any, result: Any) -> None:
        terms = np.abs(result * node.inputs[index]._data)
        if not np.isfinite(largest := terms.max(initial=0)):
            self.anomaly = self.anomaly or backward_anomaly(node, index, grad, result)
            largest = terms.max(initial=0, where=np.isfinite(terms))
        self.term = max(self.term, largest)
        self.gradient = max(self.gradient, np.abs(grad).max(initial=0, where=np.isfinite(grad)))


class Claim(NamedTuple):
    """What backward says of some weighted sums of the outputs: one row for each."""

    weights: Array
    jacobians: dict[str, Array]
    rounding: Rounding
    anomaly: str | None


class Comparison:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.witness = subject, Witness(subject.sandbox)
        self.random = np.random.default_rng(0)
        with subject.sandbox.entered(self.witness):
            self.outputs = subject.call(True)
            self.root: Any = np.concatenate([out.ravel() for out in self.outputs.values()])
            self.computed, self.given = graph_of([self.root], subject.sandbox.start)
            self.values = flattened(self.outputs)
            self.finite = np.isfinite(self.values)
            self.eps = max(float(np.finfo(t.dtype).eps) for t in [self.root, *self.computed])
            self.rtol = max(subject.rtol, SAFETY * self.eps)
            size, inputs = self.values.size, sum(v.size for v in subject.variables.values())
            self.by_output = size == 1 or (size <= SMALL and size * inputs <= 1_000_000)
            self.claim = self.pull_back(np.eye(size) if self.by_output else self.mix(size)[None])

    def mix(self, size: int) -> Array:
        """Random weights, none of them close to zero."""
        uniform = self.random.uniform(-1, 1, size)
        return uniform + np.copysign(0.5, uniform)

    def pull_back(self, weights: Array) -> Claim:
        variables, weights = self.subject.variables, weights * self.finite
        sources = [*variables.values(), *(t for t in self.given if t._node is not None)]
        jacobians = {name: np.zeros((len(weights), v.size)) for name, v in variables.items()}
        gauges = [Gauge() for _ in weights]
        for row, gauge in enumerate(gauges):
            with setting(current_observer, gauge):
                seed = wrap(weights[row].astype(self.root.dtype))
                found = backpropagate(self.root, seed, sources=sources)
            for name, variable in variables.items():
                if id(variable) in found:
                    jacobians[name][row] = np.ravel(found[id(variable)][1])
        size = np.abs(weights) @ np.where(self.finite, np.abs(self.values), 0)
        usual = self.eps * (size + [gauge.term for gauge in gauges])
        unseen = usual + self.eps * np.array([gauge.gradient for gauge in gauges])
        anomaly = next((gauge.anomaly for gauge in gauges if gauge.anomaly), None)
        return Claim(weights, jacobians, Rounding(usual, unseen), anomaly)

    def directions(self, name: str, projected: bool = False) -> Iterator[Array]:
        """Steps for one variable, each in proportion to the elements that it moves."""
        x = self.subject.variables[name]._data.ravel()
        usable = np.isfinite(x) & np.isfinite(self.claim.jacobians[name]).all(axis=0)
        units = np.where(usable, np.where(np.abs(x) > 1e-290, np.abs(x), 1), 0)
        if x.size <= SMALL and not projected:
            yield from np.diag(units)[usable]
            return
        for _ in range(PROJECTIONS):
            yield units * self.mix(x.size)
            units = np.maximum(units, units.mean()) * usable  # so that small elements count too

    def probe(
        self, name: str, direction: Array, claim: Claim, how: Any = measure, trust: bool = True
    ) -> tuple[Array, Array, Array, Array]:
        """Claimed and measured slopes along `direction`, with their scale and their doubt."""
        variable = self.subject.variables[name]
        x, step = variable._data, direction.reshape(variable.shape)

        def change(length: float) -> Array:
            try:
                with holding({variable: x + length * step}):
                    moved = np.where(self.finite, self.subject.values() - self.values, 0)
            except (ValueError, ArithmeticError, IndexError):  # the step left the domain
                moved = np.full_like(self.values, np.nan)
            if self.by_output and claim is self.claim:
                return moved
            return claim.weights @ moved

        terms = np.where(direction != 0, claim.jacobians[name] * direction, 0)
        claimed, scale = terms.sum(axis=1), np.abs(terms).max(axis=1, initial=0)
        measured, doubt = how(change, claimed, self.rtol * scale * trust, claim.rounding)
        return claimed, measured, np.maximum(scale, np.abs(measured)), doubt

    def judge(self, name: str) -> Verdict:
        verdict = Verdict()
        steepest = max(
            np.fmax.reduce(abs(j), None, initial=0) for j in self.claim.jacobians.values()
        )
        for direction in self.directions(name):
            claimed, measured, scale, doubt = self.probe(name, direction, self.claim)
            gap, sharp = np.abs(claimed - measured), doubt <= SHARP * scale
            relative = gap / np.where(scale > 0, scale, 1)
            wrong = gap > self.rtol * scale + doubt
            # Beside the other slopes, this one is zero both as claimed and as measured.
            negligible = scale + doubt <= self.rtol * steepest * norm(direction)
            verdict.error = max(verdict.error, relative.max(initial=0, where=sharp))
            verdict.confirmed |= (sharp & (scale > 0)).any()
            verdict.blurred |= (~sharp & ~wrong & ~negligible).any()
            if wrong.any():
                row = int((gap * wrong).argmax())
                size = gap[row] / norm(direction)
                if verdict.worst is None or size > verdict.worst[0]:
                    verdict.worst = size, direction, row
        return verdict

    def is_smooth(self) -> bool:
        """Whether slopes can be measured here in random directions, which meet every kink."""
        for name in self.subject.variables:
            direction = next(self.directions(name, projected=True))
            *_, scale, doubt = self.probe(name, direction, self.claim, climb, trust=False)
            if doubt.max() > scale.max() > 0:
                return False
        return True

    def mismatch(self, name: str, verdict: Verdict) -> Mismatch:
        """Narrow a wrong projection down to one input element and one output element."""
        assert verdict.worst is not None
        _, direction, row = verdict.worst

        def gap(direction: Array, claim: Claim) -> float:
            claimed, measured, _, doubt = self.probe(name, direction, claim)
            return float(np.abs(claimed - measured)[0] - doubt[0])

        claim = self.pull_back(self.claim.weights[row][None])
        column = bisect(direction, lambda part: gap(part, claim))
        alone = direction * (np.arange(direction.size) == column)
        row = bisect(claim.weights[0], lambda part: gap(alone, self.pull_back(part[None])))
        claim = self.pull_back(np.eye(1, self.values.size, row))
        claimed, measured, *_ = self.probe(name, alone, claim)
        source = element(name, self.subject.variables[name].shape, column)
        entry = f"d {self.output_name(row)} / d {source}"
        entry += f", at {source} = {self.subject.variables[name]._data.flat[column]:.9g}"
        return Mismatch(name, entry, claimed[0] / alone[column], measured[0] / alone[column])

    def output_name(self, index: int) -> str:
        for name, out in self.outputs.items():
            if index < out.size:
                return element(name, out.shape, index)
            index -= out.size
        raise IndexError(index)


def bisect(vector: Array, badness: Callable[[Array], float]) -> int:
    """The element of `vector` that is left after keeping the worse half, again and again."""
    suspects = np.flatnonzero(vector)
    while len(suspects) > 1:
        halves = np.array_split(suspects, 2)
        parts = np.zeros((2, vector.size))
        for part, half in zip(parts, halves, strict=True):
            part[half] = vector[half]
        suspects = halves[badness(parts[1]) > badness(parts[0])]
    return int(suspects[0])


class Outcome(NamedTuple):
    verdicts: dict[str, Verdict]
    mismatch: Mismatch | None = None
    only_here: bool = False  # the mismatch is gone beside the point


def first_mismatch(comparison: Comparison, verdicts: dict[str, Verdict]) -> Mismatch | None:
    wrong = (comparison.mismatch(name, v) for name, v in verdicts.items() if v.worst)
    return next(wrong, None)


def compare(here: Comparison) -> Outcome:
    """Judge each variable. Where this point gives no clear answer, judge it beside the point."""
    variables = here.subject.variables
    verdicts = {name: here.judge(name) for name in variables}
    mismatch, excused = first_mismatch(here, verdicts), False
    for least in (0, 1):  # first in proportion to each element; then enough to show beside 1
        unclear = [name for name, v in verdicts.items() if v.blurred or v.worst]
        if not unclear:
            break
        with holding({v: nudged(v._data, here.mix(v.size), least) for v in variables.values()}):
            try:
                beside = Comparison(here.subject)
            except (ValueError, ArithmeticError):
                continue
            if not np.array_equal(beside.finite, here.finite):
                continue
            again = {name: beside.judge(name) for name in unclear}
            if any(v.worst for v in again.values()):
                return Outcome(verdicts, mismatch or first_mismatch(beside, again))
        excused = True
        verdicts |= {name: replace(v, moved=True) for name, v in again.items()}
    if mismatch and (not excused or here.is_smooth()):
        return Outcome(verdicts, mismatch, only_here=excused)
    return Outcome(verdicts)


def nudged(x: Array, mix: Array, least: float) -> Array:
    """A point close by, with no ties and no zeros. Every other element keeps its sign."""
    mix = mix.reshape(x.shape)
    away = np.copysign(np.maximum(np.abs(x), least) * mix, x)
    return x + NUDGE * np.where(x == 0, np.abs(mix) if least else mix, away)
