"""`gradcheck`: compare a function's derivatives with finite differences, and find the culprit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from autograd_mini.check.comparison import PROJECTIONS, Verdict, compare, is_smooth
from autograd_mini.check.culprit import (
    check_alone,
    cuts,
    require_finite,
    sampled,
)
from autograd_mini.check.point import SMALL, Point, Subject, blaming_rules, joined
from autograd_mini.check.reals import double, real_outputs
from autograd_mini.check.report import Evidence, GradcheckError, Report, Row
from autograd_mini.check.sandbox import Sandbox, Witness, gradients_since, graph_of, holding
from autograd_mini.check.tangents import check_forward_mode
from autograd_mini.check.variables import by_unique_name, parameters_of, paths, prepare
from autograd_mini.core.tensor import Tensor, array_of, as_tensor, node_of, wrap
from autograd_mini.core.trees import map_tree
from autograd_mini.ops.custom import CustomOp
from autograd_mini.transforms.call import variable


def gradcheck(f: Callable[..., Any], *inputs: Any, order: int = 1, rtol: float = 1e-6) -> Report:
    """Check the derivatives of `f(*inputs)`, up to `order`, in float64.

    `f` is a function or a module. Its floating-point inputs are checked, and so is each leaf that
    it reaches by itself, such as a model's parameters. All are left as they were. A wrong gradient
    raises `GradcheckError`, which names the op to blame.
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order must be a whole number from 1 up, not {order!r}")
    if not 0 < rtol < 1:
        raise ValueError(f"rtol must be between 0 and 1, not {rtol!r}")
    with np.errstate(all="ignore"):  # steps may leave the function's domain
        subject = subject_of(f, inputs, rtol)
        variables = subject.variables
        with holding({v: array_of(v).astype(double(v)) for v in variables.values()}):
            require_repeatable(subject)
            found = [check(subject)]
            for reached in range(2, order + 1):
                subject = gradient_of(subject)
                try:
                    found.append(check(subject))
                except GradcheckError as error:
                    error.args = (f"at order {reached}, {error}",)
                    raise
    return Report([row(n, v, [each[n] for each in found]) for n, v in variables.items()], order)


def subject_of(f: Callable[..., Any], inputs: tuple[Any, ...], rtol: float) -> Subject:
    """Run `f` once to find what it depends on, and refuse a check that could not fail."""
    arguments, names, made = prepare(f, inputs)

    def call(_: bool) -> dict[str, Tensor]:
        # `f` may write to what were arrays, so it gets copies of their leaves.
        given = map_tree(lambda x: variable(x, made[id(x)]) if id(x) in made else x, arguments)
        results = [(n, as_tensor(out)) for n, out in paths("output", f(*given)) if out is not None]
        return real_outputs({n: pinned(x) for n, x in results if x.dtype.kind in "fc" and x.size})

    sandbox = Sandbox()
    witness = Witness()
    try:
        with sandbox.entered(witness):
            outputs = list(call(True).values())
    finally:
        if sandbox.drew_from_globals():
            sandbox.rewind_globals()
            sandbox.rewinds.append(sandbox.rewind_globals)
    nodes, ends = graph_of(outputs, sandbox.start)
    names |= parameters_of(f, arguments, nodes)
    given = [leaf.weight for leaf in ends if leaf.weight is not None]
    for tensor in given:
        if tensor.requires_grad and tensor not in witness.made:
            names.setdefault(tensor, tensor.name or "captured leaf")

    subject = Subject(call, by_unique_name(names), sandbox, rtol)
    if not subject.variables:
        raise GradcheckError(
            "there is nothing to check: no input holds floating-point numbers (write 1.0 for 1), "
            "and the function uses no parameters"
        )
    if not outputs:
        raise GradcheckError("there is nothing to check: the function returns no real numbers")
    if not set(given) & set(subject.variables.values()):
        raise GradcheckError(
            "the function's result has no graph that leads to its inputs" + cuts(Point(subject))
        )
    return subject


def pinned(tensor: Tensor) -> Tensor:
    """Another handle on a tensor's present value, for the sandbox will undo writes to this one."""
    if node := node_of(tensor):
        return wrap(array_of(tensor), node)
    return tensor if tensor.requires_grad else tensor.detach()


def require_repeatable(subject: Subject) -> None:
    def repeats() -> bool:
        return np.array_equal(subject.values(), subject.values(), equal_nan=True)

    if not repeats():
        subject.sandbox.hold_generators_used_by(subject.values)
        if not repeats():
            raise GradcheckError(
                "the function gives another result on each call with the same inputs, so it has "
                "no finite differences; seed any generator that it makes, and keep state in tensors"
            )


def gradient_of(subject: Subject) -> Subject:
    """The gradient of a fixed random mix of the outputs, as the function to check next."""

    def call(keep_graph: bool) -> dict[str, Tensor]:
        root = joined(subject.call(True))
        weights = np.random.default_rng(1).uniform(0.5, 1.5, root.shape) if root.ndim else 1.0
        seed = np.asarray(weights * np.isfinite(array_of(root)), root.dtype)
        variables = subject.variables
        with blaming_rules():
            start = subject.sandbox.start
            found = gradients_since(start, root, seed, variables.values(), keep_graph)
        return real_outputs(
            {
                f"grad({name})": found[v] if v in found else Tensor(np.zeros(v.shape))
                for name, v in variables.items()
            }
        )

    return replace(subject, call=call)


def check(subject: Subject) -> dict[str, Verdict]:
    whole = Point(subject)
    try:
        return check_point(whole)
    except GradcheckError as error:
        error.evidence = Evidence(whole.root, subject.variables)
        raise


def check_point(whole: Point) -> dict[str, Verdict]:
    """Check first derivatives: of the whole, and of those ops that the whole cannot vouch for."""
    require_finite(whole)
    nodes, subject = whole.nodes, whole.subject
    # A user's rule is always checked alone, since its error may be too small a part of the whole.
    for node in sampled([node for node in nodes if isinstance(node.op, CustomOp)]):
        check_alone(node, subject)
    verdicts, mismatch, only_here = compare(whole)
    if mismatch is None:
        found = verdicts.values()
        if not any(each.confirmed for each in found) or any(each.grouped for each in found):
            for node in sampled(nodes):
                check_alone(node, subject)
        check_forward_mode(whole)
        return verdicts

    kinked = False
    for node in nodes:
        alone = check_alone(node, subject)
        kinked = kinked or (only_here and alone is not None and not is_smooth(alone))
    if kinked:  # the mismatch comes from an op's slope at its kink, which is a convention
        return verdicts
    cause = cuts(whole) or "\n  look for a branch that holds only at this point, such as x == 0"
    raise GradcheckError(
        f"the gradient of {mismatch.variable} is wrong, though each op is right on its own"
        f"{cause}\n  {mismatch}"
    )


def row(name: str, tensor: Tensor, verdicts: list[Verdict]) -> Row:
    method = "every element" if tensor.size <= SMALL else f"{PROJECTIONS} random projections"
    if verdicts[0].grouped:
        method = "random projections, with others"
    if any(verdict.blurred for verdict in verdicts):
        method += ", limited by rounding"
    elif not verdicts[0].confirmed:
        method += ", all zero"
    elif any(verdict.moved for verdict in verdicts):
        method += ", at a nearby point"
    return Row(name, tensor.shape, method, float(max(verdict.error for verdict in verdicts)))
