"""The source code behind a node: its derivative rules, and the user's line."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import os
import textwrap
from types import CodeType

from autograd_mini.core.op import Op, Rule
from autograd_mini.core.sites import Site, describe_site


def line_of(site: Site) -> str:
    """`file:line: source`, without the folder, which a shared page should not give away."""
    path = site[0].co_filename
    return os.path.basename(path) + describe_site(site).removeprefix(path)


def rules_of(op: Op) -> list[str]:
    """The source of each input's rule."""
    return ["no gradient" if rule is None else rule_source(rule) for rule in op.rules]


def rule_source(rule: Rule) -> str:
    rule = inspect.unwrap(rule)
    while isinstance(rule, functools.partial):
        rule = inspect.unwrap(rule.func)
    inner, is_slope = getattr(rule, "slope", rule), hasattr(rule, "slope")
    code = getattr(inner, "__code__", None)
    source = code and function_source(code)
    source = source or f"{getattr(inner, '__name__', type(inner).__name__)}  # source not found"
    return f"# the gradient times this slope\n{source}" if is_slope else source


def function_source(code: CodeType) -> str | None:
    """A function's own source. For a lambda, `inspect` would give the statement around it."""
    if code.co_name != "<lambda>":
        try:
            return textwrap.dedent(inspect.getsource(code)).rstrip()
        except OSError:
            return None
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    around = [
        found
        for found in lambdas_in("".join(linecache.getlines(code.co_filename)))
        if found.lineno == code.co_firstlineno
        and all(
            (found.lineno, found.col_offset) <= start
            and end <= (found.end_lineno or 0, found.end_col_offset or 0)
            for start, end in spans
        )
    ]
    return ast.unparse(around[-1]) if around else None  # the innermost


@functools.lru_cache(maxsize=16)
def lambdas_in(source: str) -> list[ast.Lambda]:
    try:
        return [found for found in ast.walk(ast.parse(source)) if isinstance(found, ast.Lambda)]
    except SyntaxError:  # the file was edited after it ran
        return []
