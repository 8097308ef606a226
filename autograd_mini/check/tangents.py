"""Checks forward mode against reverse mode, which finite differences have vouched for."""

import numpy as np

from autograd_mini.check.point import Point
from autograd_mini.check.reals import as_reals, double
from autograd_mini.check.report import GradcheckError
from autograd_mini.core.arrays import Array
from autograd_mini.core.backward import backpropagate
from autograd_mini.core.graph import Node, Source
from autograd_mini.core.hooks import observers, setting
from autograd_mini.core.sites import describe_site
from autograd_mini.core.tensor import array_of, source_of, wrap
from autograd_mini.ops.custom import CustomOp
from autograd_mini.transforms.forward import sweep


def gap(order: list[Source], steps: dict[Source, Array], root: Source, seed: Array) -> float:
    """How far `seed · (J step)` is from `(seed J) · step`, beside the size of their terms."""
    pulled = backpropagate(order[:], {root: wrap(seed)}, steps)
    pushed = sweep(order, {source: wrap(step) for source, step in steps.items()}, [root], False)
    terms = [array_of(pulled[source]) * steps[source] for source in pulled]
    terms += [-seed * array_of(tangent) for tangent in pushed.values()]
    flat = np.concatenate([np.zeros(1), *map(np.ravel, terms)]).real
    return float(abs(flat.sum()) / max(np.abs(flat).sum(), 1e-300))


def check_forward_mode(whole: Point) -> None:
    """If the whole does not agree, which rounding can cause, each op has to."""
    variables = set(whole.subject.variables.values())

    def mix(model: Array) -> Array:
        numbers = whole.mix(as_reals(model).size).view(double(model))
        return numbers.reshape(model.shape).astype(model.dtype)

    def check_alone(node: Node, out: Array) -> None:
        pairs = zip(node.inputs, node.values, strict=True)
        steps = {x: mix(value) for x, value in pairs if getattr(x, "requires_grad", False)}
        if gap([*steps, node], steps, node, mix(out)) > 1e3 * whole.rtol:
            raise GradcheckError(
                f"forward mode is wrong for {node.op.name}; a rule must be linear in the gradient "
                f"that arrives, and keep it in the graph\n  built at {describe_site(node.site)}",
                culprit=node,
            )

    steps: dict[Source, Array] = {
        leaf: mix(array_of(leaf.weight))
        for leaf in whole.leaves
        if leaf.weight is not None and leaf.weight in variables
    }
    seed = mix(array_of(whole.root)) * whole.finite.reshape(whole.root.shape)
    try:
        with setting(observers, ()):
            if (
                gap([*steps, *whole.nodes], steps, source_of(whole.root), np.asarray(seed))
                > whole.rtol
            ):
                for node in whole.nodes:
                    if node.out is not None:
                        check_alone(node, node.out)
    except (TypeError, AttributeError, ValueError):
        # A rule that is written for arrays has no forward mode, and am.jvp says so.
        if not any(isinstance(node.op, CustomOp) for node in whole.nodes):
            raise
