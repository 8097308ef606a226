"""A function at one point: what backward claims for it, and what finite differences measure."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autograd_mini.check.anomaly import backward_anomaly
from autograd_mini.check.differences import SAFETY, Rounding, Slope, measure
from autograd_mini.check.reals import as_reals, numbers_of, shaped_like
from autograd_mini.check.report import GradcheckError, element
from autograd_mini.check.sandbox import Sandbox, Witness, gradients_since, graph_of, holding
from autograd_mini.core.arrays import Array, Value
from autograd_mini.core.backward import IN_A_RULE
from autograd_mini.core.graph import Node
from autograd_mini.core.hooks import Observer, observers, setting
from autograd_mini.core.sites import describe_site
from autograd_mini.core.tensor import Tensor, array_of, as_tensor

SMALL = 64  # elements; up to this many are checked one by one
SEED = -0.5  # not 1, which would pass a rule that ignores its incoming gradient


@dataclass(frozen=True)
class Subject:
    """A function of some float64 leaves. Its argument says whether the graph will be needed."""

    call: Callable[[bool], dict[str, Tensor]]
    variables: dict[str, Tensor]
    sandbox: Sandbox
    rtol: float

    def values(self) -> Array:
        with self.sandbox.entered():
            outputs = self.call(False).values()
        return np.concatenate([array_of(out).ravel() for out in outputs], dtype=np.float64)


def joined(outputs: dict[str, Tensor]) -> Tensor:
    """The outputs as one tensor in the graph."""
    first, *rest = outputs.values()
    return as_tensor(np.concatenate([first, *rest], axis=None)) if rest else first


@contextmanager
def blaming_rules() -> Iterator[None]:
    """A rule that raises, or gives another shape, is a wrong rule."""
    try:
        yield
    except Exception as error:
        note = next((x for x in getattr(error, "__notes__", ()) if x.startswith(IN_A_RULE)), None)
        if note is None:
            raise
        raise GradcheckError(f"{type(error).__name__} {note}\n  {error}") from error


class Gauge(Observer):
    """Watches a backward pass for the size of its terms, which sets the size of rounding."""

    def __init__(self) -> None:
        self.term, self.gradient = 0.0, 1.0
        self.anomaly: str | None = None

    def differentiated(self, node: Node, index: int, grad: Value, share: Value) -> None:
        terms = np.abs(share * node.values[index])
        self.term = max(self.term, terms.max(initial=0, where=np.isfinite(terms)))
        self.gradient = max(self.gradient, np.abs(grad).max(initial=0, where=np.isfinite(grad)))
        if not self.anomaly and not np.isfinite(share).all():
            self.anomaly = backward_anomaly(node, index, grad, share) or (
                f"the rule for input {index} of {node.op.name} passed on a NaN or an infinity "
                f"from the forward pass\n  built at {describe_site(node.site)}"
            )


class Claim(NamedTuple):
    """What backward says of some weighted sums of the outputs: one row for each."""

    weights: Array
    jacobians: dict[str, Array]
    rounding: Rounding
    anomaly: str | None


class Point:
    """One call of a subject, with its graph. Outputs that are not finite are left out."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.witness = subject, Witness()
        self.random = np.random.default_rng(0)
        self.numbers = {name: numbers_of(x) for name, x in subject.variables.items()}
        with subject.sandbox.entered(self.witness):
            self.outputs = subject.call(True)
            self.root = joined(self.outputs)
            self.nodes, self.leaves = graph_of([self.root], subject.sandbox.start)
            self.values = array_of(self.root).astype(np.float64).ravel()
            self.finite = np.isfinite(self.values)
            # The function may cast to float32 by itself.
            dtypes = {self.root.dtype, *(n.out.dtype for n in self.nodes if n.out is not None)}
            self.eps = max(float(np.finfo(dtype).eps) for dtype in dtypes)
            self.rtol = max(subject.rtol, SAFETY * self.eps)
            size, inputs = self.values.size, sum(map(np.size, self.numbers.values()))
            self.by_output = size == 1 or (size <= SMALL and size * inputs <= 1_000_000)
            self.claim = self.pull_back(np.eye(size) if self.by_output else self.mix(size)[None])

    def mix(self, size: int) -> Array:
        """Random weights, none of them close to zero."""
        uniform = self.random.uniform(-1, 1, size)
        return uniform + np.copysign(0.5, uniform)

    def pull_back(self, weights: Array) -> Claim:
        variables, weights = self.subject.variables, weights * self.finite
        start = self.subject.sandbox.start
        jacobians = {name: np.zeros((len(weights), x.size)) for name, x in self.numbers.items()}
        gauges = [Gauge() for _ in weights]
        for row, gauge in enumerate(gauges):
            seed = (SEED * weights[row]).astype(self.root.dtype).reshape(self.root.shape)
            with setting(observers, (gauge,)), blaming_rules():
                found = gradients_since(start, self.root, seed, variables.values())
            for name, variable in variables.items():
                if variable in found:
                    jacobians[name][row] = as_reals(np.conj(array_of(found[variable]))) / SEED
        size = np.abs(weights) @ np.where(self.finite, np.abs(self.values), 0)
        usual = self.eps * (size + [gauge.term / abs(SEED) for gauge in gauges])
        unseen = usual + self.eps * np.array([gauge.gradient for gauge in gauges])
        wild = np.sqrt(self.eps) * np.maximum(size, 1)
        anomaly = next((gauge.anomaly for gauge in gauges if gauge.anomaly), None)
        return Claim(weights, jacobians, Rounding(usual, unseen, wild), anomaly)

    def one_output(self, index: int) -> Claim:
        return self.pull_back(np.eye(1, self.values.size, index))

    def units(self, name: str) -> Array:
        """The length of a step for each element: its own size, and 0 if it must not move."""
        x = self.numbers[name]
        usable = np.isfinite(x) & np.isfinite(self.claim.jacobians[name]).all(axis=0)
        return np.where(usable, np.where(np.abs(x) > 1e-290, np.abs(x), 1), 0)

    def holding(self, numbers: dict[str, Array]) -> AbstractContextManager[None]:
        variables = self.subject.variables
        return holding({variables[n]: shaped_like(x, variables[n]) for n, x in numbers.items()})

    def change(self, steps: dict[str, Array]) -> Array:
        """How far each output moves when some variables take a step."""
        try:
            with self.holding({name: self.numbers[name] + step for name, step in steps.items()}):
                return np.where(self.finite, self.subject.values() - self.values, 0)
        except (ValueError, ArithmeticError, IndexError):  # the step left the function's domain
            return np.full_like(self.values, np.nan)

    def probe(
        self, name: str, direction: Array, claim: Claim, how: Callable[..., Slope] = measure
    ) -> tuple[Array, Array, Slope]:
        """The claimed slopes along `direction`, their scale, and the measured ones."""
        return self.probe_together({name: direction}, claim, how)

    def probe_together(
        self, directions: dict[str, Array], claim: Claim, how: Callable[..., Slope] = measure
    ) -> tuple[Array, Array, Slope]:
        """The scale is that of the variable with the least effect, so that it cannot hide."""

        def change(length: float) -> Array:
            moved = self.change({name: length * way for name, way in directions.items()})
            return moved if self.by_output and claim is self.claim else claim.weights @ moved

        terms = [np.where(x != 0, claim.jacobians[name] * x, 0) for name, x in directions.items()]
        claimed = np.sum([each.sum(axis=1) for each in terms], axis=0)
        scales = np.array([np.abs(each).max(axis=1, initial=0) for each in terms])
        scale = np.where(scales > 0, scales, scales.max(axis=0)).min(axis=0)
        slope = how(change, claimed, self.rtol * scale, claim.rounding)
        return claimed, scale if len(terms) > 1 else np.maximum(scale, np.abs(slope.value)), slope

    def output_name(self, index: int) -> str:
        for name, out in self.outputs.items():
            if index < out.size:
                return element(name, out.shape, index)
            index -= out.size
        raise IndexError(index)
