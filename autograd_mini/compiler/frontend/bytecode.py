"""The names that the executed lines of a function use."""

from __future__ import annotations

import dis
import functools
import re
from dataclasses import dataclass, field
from types import CodeType

from autograd_mini.core.sites import Site
from autograd_mini.core.trees import leaves

Chain = tuple[str, ...]  # a variable and the attributes that directly follow it: np.random.rand
GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"}
CELL = {"LOAD_DEREF", "STORE_DEREF", "DELETE_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}


@dataclass
class Names:
    """Each with a place where it is used."""

    globals: dict[Chain, Site] = field(default_factory=dict)
    cells: dict[Chain, Site] = field(default_factory=dict)
    imports: dict[tuple[str, int], Site] = field(default_factory=dict)  # with their leading dots
    attributes: dict[str, Site] = field(default_factory=dict)
    methods: dict[str, Site] = field(default_factory=dict)  # attributes that are only called
    asks_type: Site | None = None  # in a way that a tracer cannot answer as an array would
    compares_identity: bool = False  # of anything but constants


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType, lines: frozenset[int] | None) -> Names:
    """Without `lines`, all of them count."""
    names = Names()
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        line = step.positions and step.positions.lineno
        if lines is not None and line is not None and line not in lines:
            continue
        site = code, step.offset
        if step.opname in GLOBAL | CELL:
            end = index + 1
            while steps[end].opname in ATTRIBUTE:
                end += 1
            chain = tuple(each.argval for each in steps[index:end])
            (names.globals if step.opname in GLOBAL else names.cells).setdefault(chain, site)
            if (chain == ("type",) and steps[end].argval != "self") or "ndarray" in chain[:-1]:
                names.asks_type = site
            names.compares_identity |= chain == ("id",)
        elif step.opname == "IS_OP":
            names.compares_identity |= steps[index - 1].opcode not in dis.hasconst
        elif step.opname == "IMPORT_NAME":
            names.imports[step.argval, steps[index - 2].argval] = site
        elif step.opname == "LOAD_METHOD" or (step.opname in ATTRIBUTE and "NULL" in step.argrepr):
            names.methods.setdefault(step.argval, site)
        elif step.opname == "MATCH_CLASS":
            names.attributes["__match_args__"] = site
        elif step.opcode in dis.hasname:
            names.attributes.setdefault(step.argval, site)
        elif step.opcode in dis.hasconst:  # as in "{0.scale}".format, or `case Point(x=0)`
            for text in leaves(step.argval):
                if isinstance(text, str):
                    words = [text] if text.isidentifier() else re.findall(r"(?<=\.)\w+", text)
                    names.attributes = dict.fromkeys(words, site) | names.attributes
    return names
