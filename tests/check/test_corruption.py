"""Corrupt each derivative rule in turn: gradcheck must catch it and name it."""

import functools

import numpy as np
import pytest

import autograd_mini as am
from autograd_mini.check.sandbox import graph_of
from autograd_mini.core.backward import Patch
from autograd_mini.ops.primitives.cones import undefined
from autograd_mini.ops.primitives.elementwise import flat
from autograd_mini.ops.special import unknown
from tests.ops.table import ROWS, all_ops, examples

RULES = sorted(
    (
        (op, index)
        for op in all_ops()
        for index, rule in enumerate(op.rules)
        if rule not in (None, flat) and getattr(rule, "slope", None) is not unknown
        if op is not undefined  # whose rule gives only 0 and NaN
    ),
    key=lambda pair: (pair[0].name, pair[0].forward.__name__, pair[1]),
)


@functools.cache
def uses():
    """For each rule, a call from the table in which it gives some gradient."""
    found = {}
    for row in ROWS.values():
        for arrays, options in examples(row.name) if row.differentiable else ():
            inputs = [am.Tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays]
            for node in graph_of([row.function(*inputs, **options)], 0)[0]:
                for index, source in enumerate(node.inputs):
                    needed = (node.op, index) not in found and getattr(source, "requires_grad", 0)
                    if needed and gives_gradient(node, index):
                        found[node.op, index] = node
    return found


def gives_gradient(node, index):
    weights = np.random.default_rng(0).uniform(1, 2, node.out.shape) * (1 + 0.5j)
    slope = am.grad(lambda x: np.sum(called_with(node, index, x) * weights).real)(
        node.values[index]
    )
    return np.any(np.abs(slope) > 1e-3)


def called_with(node, index, x):
    inputs = [am.Tensor(v) if isinstance(v, np.ndarray) else v for v in node.values]
    inputs[index] = x
    return node.op(*inputs, **node.params)


def scaled(share, factor, grad):
    if not isinstance(share, Patch):
        return factor * share
    if share.of_arriving:
        return factor * grad
    return share._replace(operands=(factor * share.operands[0], *share.operands[1:]))


@pytest.mark.parametrize("factor", [-1, 1.01])
@pytest.mark.parametrize(("op", "index"), RULES, ids=[f"{op.name}-{i}" for op, i in RULES])
def test_a_corrupt_rule_is_caught_and_named(op, index, factor, monkeypatch):
    node = uses()[op, index]
    program = functools.partial(called_with, node, index)
    am.gradcheck(program, am.Tensor(node.values[index], True))
    rules, honest = list(op.rules), op.rules[index]
    rules[index] = lambda *args, **params: scaled(honest(*args, **params), factor, args[0])
    monkeypatch.setattr(op, "rules", tuple(rules))
    with pytest.raises(
        am.GradcheckError, match=f"^the rule for input {index} of {op.name} is wrong"
    ):
        am.gradcheck(program, am.Tensor(node.values[index], True))


def test_a_corrupt_rule_that_only_second_derivatives_use_is_named(monkeypatch):
    cos = next(op for op in all_ops() if op.name == "cos")
    monkeypatch.setattr(cos, "rules", (lambda g, out, x: g * np.sin(x),))
    am.gradcheck(np.sin, [0.3, 1.1])
    with pytest.raises(am.GradcheckError, match="at order 2, the rule for input 0 of cos"):
        am.gradcheck(np.sin, [0.3, 1.1], order=2)
