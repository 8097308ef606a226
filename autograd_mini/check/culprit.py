"""Find what is to blame: an op's rule, an op that made a NaN, or a cut in the graph."""

from collections import Counter
from typing import Any

import numpy as np

from autograd_mini.check.anomaly import forward_anomaly
from autograd_mini.check.comparison import compare
from autograd_mini.check.point import Point, Subject
from autograd_mini.check.reals import double, real_outputs
from autograd_mini.check.report import GradcheckError
from autograd_mini.core.graph import Node
from autograd_mini.core.sites import describe_site
from autograd_mini.core.tensor import Tensor, node_of
from autograd_mini.ops.custom import CustomOp

CALLS_PER_LINE = 8  # a loop may call an op thousands of times


def sampled(nodes: list[Node]) -> list[Node]:
    """A few calls of each op from each line, spread over the graph."""
    totals = Counter((node.op, node.site) for node in nodes)
    met: Counter[Any] = Counter()
    chosen = []
    for node in nodes:
        key = node.op, node.site
        if met[key] % -(-totals[key] // CALLS_PER_LINE) == 0:
            chosen.append(node)
        met[key] += 1
    return chosen


def check_alone(node: Node, whole: Subject) -> Point | None:
    """Check one op at the values that it met, and raise if its rule is wrong."""
    inputs, variables = list(node.inputs), {}
    for index, (source, value) in enumerate(zip(node.inputs, node.values, strict=True)):
        if getattr(source, "requires_grad", False) and node.op.rule(index):
            inputs[index] = variables[f"input {index}"] = Tensor(value, True, double(value))
        elif isinstance(value, np.ndarray):
            inputs[index] = Tensor(value)
    if not variables or node.out is None or 0 in node.out.shape:
        return None

    def call(_: bool) -> dict[str, Tensor]:
        return real_outputs({"output": node.op(*inputs, **node.params)})

    point = Point(Subject(call, variables, whole.sandbox, whole.rtol))
    if mismatch := compare(point).mismatch:
        raise GradcheckError(
            f"the rule for {mismatch.variable} of {node.op.name} is wrong\n"
            f"  built at {describe_site(node.site)}\n  {mismatch}",
            culprit=node,
        )
    return point


def cuts(whole: Point) -> str:
    """Lines that say where numbers left the graph, and may have come back without a gradient."""
    witness = whole.witness
    found = [str(witness.cut_off[leaf]) for leaf in whole.leaves if leaf in witness.cut_off]
    found += map(str, witness.escapes)
    for node in (node for node in whole.nodes if isinstance(node.op, CustomOp)):
        for index, source in enumerate(node.inputs):
            if getattr(source, "requires_grad", False) and node.op.rule(index) is None:
                site = describe_site(node.site)
                found.append(f"input {index} of {node.op.name}, which has no rule, at {site}")
    return "".join(f"\n  the graph is cut by {cut}" for cut in list(dict.fromkeys(found))[:5])


def require_finite(whole: Point) -> None:
    """Raise for a NaN or an infinity in the result or its gradient. A mask may pass through."""
    if not whole.finite.all():
        bad = np.isnan if np.isnan(whole.values).any() else np.isinf
        node, message = node_of(whole.root), None
        while type(node) is Node and node.out is not None and not message:
            message = forward_anomaly(node.op, node.out, node.values, node.site)
            pairs = zip(node.inputs, node.values, strict=True)
            node = next((source for source, value in pairs if bad(value).any()), None)
        if message or bad is np.isnan or not whole.finite.any():
            cause = message or "it comes from an input or a constant"
            raise GradcheckError(f"the function's result is not finite: {cause}")
    for name, jacobian in whole.claim.jacobians.items():
        if not np.isfinite(jacobian).all():
            cause = whole.claim.anomaly or "its terms overflow when they are added"
            raise GradcheckError(f"the gradient of {name} is not finite: {cause}")
