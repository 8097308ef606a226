"""What the user calls each tensor: its name, its variable, its expression or its layer."""

from __future__ import annotations

import itertools

from autograd_mini.core.sites import Site
from autograd_mini.viz.reading import Graph, Vertex
from autograd_mini.viz.source import Line, line_of, variables_of

LONGEST_EXPRESSION = 24


class Names:
    def __init__(self, graph: Graph) -> None:
        self.lines: dict[tuple[int, int], tuple[Line, list[str]]] = {}
        self.variables: dict[Vertex, str] = {}
        self.others: dict[Vertex, str] = {}
        ops = [(vertex, vertex.node.site) for vertex in graph if vertex.node]
        for _, run in itertools.groupby(ops, lambda op: (id(op[1][0]), op[1][1], op[0].calls)):
            made, sites = zip(*run, strict=True)
            if not (made[0].calls and made[0].calls[-1].site):  # or the line declared a layer
                self.name_results(made, *self.at(sites[0]))
        for (op, _), (following, _) in itertools.pairwise(ops):
            ended = (call for call in op.calls if call.name and call not in following.calls)
            if call := next(ended, None):
                self.others[op] = f"{call.name}.output"

    def at(self, site: Site) -> tuple[Line, list[str]]:
        """A site's line and variables. Code is slow to hash, so it goes by its identity."""
        if (key := (id(site[0]), site[1])) not in self.lines:
            self.lines[key] = line_of(site), variables_of(site)
        return self.lines[key]

    def name_results(self, made: tuple[Vertex, ...], line: Line, variables: list[str]) -> None:
        """One call may be many ops, of which only the last ones are what it returned."""
        end = made[-1].span[0]
        results = [op for op in made if not op.users or op.users[0].span[0] > end]
        if len(results) == len(variables):
            self.variables.update(zip(results, variables, strict=True))
        elif len(results) == 1 and line.is_whole and len(line.expression) <= LONGEST_EXPRESSION:
            self.others[results[0]] = line.expression

    def of(self, vertex: Vertex, otherwise: str = "") -> str:
        known = vertex.name or self.variables.get(vertex) or self.others.get(vertex)
        plain = vertex.node.op.name if vertex.node else vertex.title or vertex.role
        return str(known or otherwise or plain)
