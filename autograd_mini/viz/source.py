"""The source code behind a node: the user's line, the names in it, and a rule's definition."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import os
from types import CodeType
from typing import NamedTuple

from autograd_mini.core.sites import Site, line_number

Span = tuple[int | None, ...]  # first and last line, and first and last column in bytes


class Line(NamedTuple):
    """A line in three parts, of which the second is the expression that made a node."""

    place: str  # `file:line`, without the folder, which a shared page should not give away
    before: str
    expression: str
    after: str
    is_whole: bool  # whether the expression was found, and ends on this line

    def __str__(self) -> str:
        code = self.before + self.expression + self.after
        return f"{self.place}: {code}" if code else self.place


def span_of(site: Site) -> Span:
    code, instruction = site
    return next(itertools.islice(code.co_positions(), instruction // 2, None), (None,) * 4)


def extent(found: ast.expr) -> Span:
    return found.lineno, found.end_lineno, found.col_offset, found.end_col_offset


def line_of(site: Site) -> Line:
    path, number = site[0].co_filename, line_number(site)
    code = linecache.getline(path, number).encode(errors="replace")
    first, last, start, stop = span_of(site)
    start, stop = start or 0, (stop or 0) if first == last else len(code.rstrip())
    before, inside, after = (
        part.decode(errors="replace") for part in (code[:start], code[start:stop], code[stop:])
    )
    place = f"{os.path.basename(path)}:{number}"
    return Line(place, before.lstrip(), inside, after.rstrip(), first == last and bool(inside))


class Syntax(NamedTuple):
    """What is looked up in a file."""

    functions: list[ast.Lambda | ast.FunctionDef]
    targets: dict[Span, list[str]]  # the variables that an expression is assigned to


@functools.lru_cache(maxsize=16)
def parse(source: str) -> Syntax:
    syntax = Syntax([], {})

    def assign(target: ast.expr, value: ast.expr) -> None:
        parts = target.elts if isinstance(target, ast.Tuple) else [target]
        if isinstance(value, ast.Tuple) and len(value.elts) == len(parts) > 1:
            for pair in zip(parts, value.elts, strict=True):
                assign(*pair)
        elif all(isinstance(part, ast.Name) for part in parts):
            # Unpacking a tensor takes its rows at the place of the targets.
            syntax.targets[extent(value)] = syntax.targets[extent(target)] = [
                ast.unparse(part) for part in parts
            ]

    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # the file was edited after it ran
        return syntax
    for found in ast.walk(tree):
        if isinstance(found, ast.Lambda | ast.FunctionDef):
            syntax.functions.append(found)
        elif isinstance(found, ast.Assign):
            assign(found.targets[0], found.value)
    return syntax


def syntax_of(code: CodeType) -> Syntax:
    return parse("".join(linecache.getlines(code.co_filename)))


def variables_of(site: Site) -> list[str]:
    """The names to which the result of that call is assigned."""
    return syntax_of(site[0]).targets.get(span_of(site), [])


def definition(code: CodeType) -> ast.Lambda | ast.FunctionDef | None:
    """A function's own syntax. For a lambda, `inspect` would give the statement around it."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    around = [
        found
        for found in syntax_of(code).functions
        if getattr(found, "name", "<lambda>") == code.co_name
        and all(
            (found.lineno, found.col_offset) <= start
            and end <= (found.end_lineno or 0, found.end_col_offset or 0)
            for start, end in spans
        )
    ]
    return around[-1] if around else None  # the innermost
