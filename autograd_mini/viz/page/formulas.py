"""A derivative rule as a formula in the user's names.

Most are read from the rule's own source. The tables have the textbook's form of those whose
source is about masks, axes and speed. There `{0}` is an operand, and `{g}` the arriving gradient.
"""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import re
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from autograd_mini.core.graph import Node
from autograd_mini.core.op import Rule
from autograd_mini.ops.custom import CustomOp
from autograd_mini.viz.source import definition

SLOPES = {
    "add": ("1", "1"),
    "subtract": ("1", "-1"),
    "negative": ("-1",),
    "positive": ("1",),
    "astype": ("1",),
    "chain": ("{1}", "{0}"),
    "divide": ("1 / {1}", "-{out} / {1}"),
    "power": ("{1} * {0} ** ({1} - 1)", "{out} * log({0})"),
    "maximum": ("{0} > {1}", "{1} > {0}"),
    "minimum": ("{0} < {1}", "{1} < {0}"),
    "where": ("0", "{0}", "1 - {0}"),
    "clip": ("({1} <= {0}) & ({0} <= {2})", "{0} < {1}", "{0} > {2}"),
    "absolute": ("sign({0})",),
    "standardize": ("{2}", "-{2}", "{0} - {1}", "1"),
    "hypot": ("{0} / {out}", "{1} / {out}"),
    "arctan2": ("{1} / ({0} ** 2 + {1} ** 2)", "-{0} / ({0} ** 2 + {1} ** 2)"),
    "logaddexp": ("exp({0} - {out})", "exp({1} - {out})"),
    "tanh": ("1 - {out} * {out}",),
    "sigmoid": ("{out} * (1 - {out})",),
    "relu": ("{0} > 0",),
    "leaky_relu": ("where({0} > 0, 1, {slope})",),
}
SHARES = {
    "norm": ("{g} * sign({0}) * (abs({0}) / {out}) ** ({power} - 1)",),
    "det": ("{g} * {out} * inv({0}).T",),
    "softmax": ("{out} * ({g} - sum({g} * {out}, axis={axis}, keepdims=True))",),
    "log_softmax": ("{g} - exp({out}) * sum({g}, axis={axis}, keepdims=True)",),
}
IN_WORDS = {
    "sum": ("{g}, repeated along the summed axes",),
    "max": ("{g} at the largest element, 0 elsewhere",),
    "min": ("{g} at the smallest element, 0 elsewhere",),
    "window_max": ("{g} at each window's largest element, 0 elsewhere",),
    "moments": ("{g}, taken back through the mean and the variance of {0}",),
    "reshape": ("{g}, in the shape of {0}",),
    "transpose": ("{g}, with its axes put back",),
    "broadcast_to": ("{g}, summed over the repeats",),
    "copy": ("{g}",),
    "slice": ("{g} where the slice was taken, 0 elsewhere",),
    "gather": ("{g}, added up where each element was taken",),
    "concatenate": ("the part of {g} where this operand went",),
    "update_slice": ("{g} where the value was written", "{g}, except where it was overwritten"),
    "scatter": ("{g} where the value was written", "{g}, except where it was overwritten"),
    "unfold": ("each window of {g}, added up where it was cut",),
    "fold": ("{g}, cut into windows",),
    "conv2d": (
        "{g}, spread over each window of {0} by {1}",
        "the windows of {0}, each times its {g}, added up",
    ),
    "tensordot": (
        "tensordot({g}, {1}) over the other axes",
        "tensordot({0}, {g}) over the other axes",
    ),
    **dict.fromkeys(
        ("cholesky", "eigh", "eig", "svd", "qr", "complement"),
        ("{g}, taken back through the factoring of {0}",),
    ),
    "nll_loss": ("-{g} at each class in {1}, over the batch size for a mean", "-{g} * {0}"),
}
FIELD = re.compile(r"\{(\w+)\}")


class Formula(NamedTuple):
    text: str
    is_slope: bool  # then the share is the gradient times this


def of_matmul(index: int, left: int, right: int) -> str:
    """By the operands' numbers of axes."""
    other = (right, left)[index]
    if left == right == 1:
        return ("{g} * {1}", "{g} * {0}")[index]
    if other == 1:
        return ("outer({g}, {1})", "outer({0}, {g})")[index]
    flipped = ".T" if other == 2 else ".mT"
    return ("{g} @ {1}" + flipped, "{0}" + flipped + " @ {g}")[index]


class Plainer(ast.NodeTransformer):
    """Puts fields in place of a rule's arguments, and notation in place of the engine's helpers."""

    def __init__(self, fields: dict[str, str]) -> None:
        self.fields = fields

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(f"{{{self.fields[node.id]}}}") if node.id in self.fields else node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        is_module = ast.unparse(node.value) in ("np", "math")
        return ast.Name(node.attr) if is_module else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        function = ast.unparse(node.func)
        if function == "chain" and len(node.args) == 2:
            return ast.BinOp(node.args[0], ast.Mult(), node.args[1])
        if function == "flipped" and len(node.args) == 1:
            return ast.Attribute(node.args[0], "mT")
        if isinstance(node.func, ast.Name):
            node.func.id = function.removesuffix("_op")
        return node


def from_source(rule: Rule, variadic: bool, operands: int) -> Formula:
    rule = inspect.unwrap(rule)
    while isinstance(rule, functools.partial):
        rule = inspect.unwrap(rule.func)
    function = getattr(rule, "slope", rule)
    code = getattr(function, "__code__", None)
    if not (found := code and definition(code)):
        name = getattr(function, "__name__", type(function).__name__)
        return Formula(f"{name}({{g}}, …), whose source was not found", False)
    arguments = [each.arg for each in (*found.args.posonlyargs, *found.args.args)]
    meanings = ["index", "g", "out"] if variadic else ["g", "out", *map(str, range(operands))]
    fields = {name: name for name in arguments}  # the rest are settings
    fields.update(zip(arguments, meanings[function is not rule :], strict=False))
    body = [found.body] if isinstance(found, ast.Lambda) else found.body
    if isinstance(found, ast.FunctionDef) and ast.get_docstring(found):
        body = body[1:] or body
    lines = [ast.unparse(Plainer(fields).visit(copy.deepcopy(part))) for part in body]
    lines[-1] = lines[-1].removeprefix("return ")
    return Formula("\n".join(lines), function is not rule)


class Formulas:
    def __init__(self) -> None:
        self.read: dict[tuple[object, int], Formula] = {}

    def template(self, node: Node, index: int, ranks: Sequence[int]) -> Formula:
        op, name = node.op, "" if isinstance(node.op, CustomOp) else node.op.name
        if name == "matmul":
            return Formula(of_matmul(index, *ranks), False)
        for table in (SLOPES, SHARES, IN_WORDS):
            if name in table:
                return Formula(table[name][min(index, len(table[name]) - 1)], table is SLOPES)
        if (op, index) not in self.read:
            rule = op.rule(index)
            assert rule
            self.read[op, index] = from_source(rule, op.variadic, len(node.inputs))
        return self.read[op, index]

    def of(self, node: Node, index: int, names: dict[str, str], ranks: Sequence[int]) -> Formula:
        """The rule for one operand. `names` has "g", "out" and each operand's position."""
        text, is_slope = self.template(node, index, ranks)

        def filled(field: re.Match[str]) -> str:
            if (name := names.get(field[1])) is None:
                return reprlib.repr(node.params[field[1]]) if field[1] in node.params else field[1]
            return name if field[0] == text or is_one_term(name) else f"({name})"

        return Formula(FIELD.sub(filled, text).replace(".T.T", ""), is_slope)


@functools.lru_cache(maxsize=1024)
def is_one_term(name: str) -> bool:
    """Whether it needs no brackets in a formula."""
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", name)) != name:
        name = shorter
    return not re.search(r"[-+*/@%<>&|~ ]", name)
