"""Read the graph behind a tensor, before or after backward, into plain vertices and edges."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from autograd_mini.core.arrays import Array, is_abstract
from autograd_mini.core.graph import Leaf, Node, ancestors
from autograd_mini.core.hooks import Scope
from autograd_mini.core.tensor import Tensor, array_of, grad_of, source_of
from autograd_mini.nn.module import Parameter
from autograd_mini.ops.magnitude import norm
from autograd_mini.viz.summary import Summary, is_mark

Role = Literal["input", "constant", "parameter", "op", "module", "fold"]
# A picture does not keep operands in order, so where the order matters the second one is marked.
SECOND_OPERAND = {"subtract": "minus", "divide": "divisor", "power": "exponent"}


@dataclass(eq=False, slots=True)
class Call:
    """One call of a module."""

    kind: str
    name: str  # dotted, from the outermost module
    parameters: int

    @property
    def title(self) -> str:
        return f"{self.name}: {self.kind}" if self.name else self.kind


@dataclass(eq=False, slots=True)
class Vertex:
    """A leaf, an op with its result, or a box that stands for many of them."""

    role: Role
    title: str
    value: Array | Summary
    grad: Array | Summary | None = None
    size: float | None = None  # the gradient's norm
    broken: bool = False  # NaN in the value, or a gradient that is not finite
    name: str | None = None
    calls: tuple[Call, ...] = ()  # the modules around it, outermost first
    node: Node | None = None
    members: Sequence[Vertex] = ()  # of a box
    count: int = 1  # of the vertices that it stands for, also through boxes inside it
    uses: int = 0  # by how many ops
    notes: tuple[str, ...] = ()  # what a box holds
    profile: tuple[float, ...] = ()  # gradient norms along a box, in forward order
    rate: float | None = None  # what one repetition does to that norm, as a geometric mean

    @property
    def is_leaf(self) -> bool:
        return self.role in ("input", "constant", "parameter")


class Edge(NamedTuple):
    source: Vertex
    tensor: Vertex  # what travels here: the source, or a vertex inside it
    mark: str = ""
    uses: int = 1  # of that tensor, by ops in the target

    @property
    def is_share(self) -> bool:
        """Whether other edges add to the same gradient. The engine keeps only their sum."""
        return self.tensor.size is not None and self.uses < self.tensor.uses


Graph = dict[Vertex, list[Edge]]  # each vertex's incoming edges, in the order of execution


def norm_of(array: Array | Summary) -> float:
    if isinstance(array, Summary):
        return array.norm
    return 0 if is_abstract(array) else norm(array)


def is_unknown(array: Array | Summary) -> bool:
    return not isinstance(array, Summary) and is_abstract(array)


def is_number(item: Any) -> bool:
    return isinstance(item, int | float)


def shared_calls(vertices: Iterable[Vertex]) -> tuple[Call, ...]:
    """The module calls that are around all of the vertices."""
    levels = zip(*{vertex.calls for vertex in vertices}, strict=False)
    return tuple(level[0] for level in levels if len(set(level)) == 1)


def users_of(graph: Graph) -> dict[Vertex, list[Vertex]]:
    users: dict[Vertex, list[Vertex]] = {}
    for vertex, edges in graph.items():
        for edge in edges:
            users.setdefault(edge.source, []).append(vertex)
    return users


class Modules:
    """The calls of the modules that took part, and the dotted names of all that is in them."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.sizes: dict[int, int] = {}
        self.paths: dict[int, tuple[Call, ...]] = {id(None): ()}

    def calls(self, scope: Scope | None) -> tuple[Call, ...]:
        unseen = []
        outer = scope
        while outer is not None and id(outer) not in self.paths:
            unseen.append(outer)
            outer = outer.parent
        for inner in reversed(unseen):
            self.paths[id(inner)] = (*self.paths[id(inner.parent)], self.call(inner.module))
        return self.paths[id(scope)]

    def call(self, module: Any) -> Call:
        if id(module) not in self.names:
            for name, parameter in module.named_parameters():
                self.names.setdefault(id(parameter), name)
            for name, inner in module.named_modules():
                self.names.setdefault(id(inner), name)
        if id(module) not in self.sizes:
            self.sizes[id(module)] = sum(item.size for _, item in module.named_parameters())
        return Call(type(module).__name__, self.names[id(module)], self.sizes[id(module)])


def op_title(node: Node) -> str:
    """`tanh`, or with its Python numbers in place: `power(·, 2)`."""
    if len(node.inputs) > 3 or not any(map(is_number, node.inputs)):
        return node.op.name
    operands = (f"{item:g}" if is_number(item) else "·" for item in node.inputs)
    return f"{node.op.name}({', '.join(operands)})"


def measured(role: Role, title: str, value: Any, grad: Any) -> Vertex:
    size = None if grad is None else norm_of(grad)
    broken = math.isnan(norm_of(value)) or not math.isfinite(size or 0)
    return Vertex(role, title, value, grad, size, broken)


def read_graph(tensor: Tensor) -> Graph:
    """The whole graph. A transposed leaf is no vertex, but a mark on its edge."""
    root, modules = source_of(tensor), Modules()
    everything = ancestors(root)
    nodes = [node for node in everything if type(node) is Node]
    calls = [modules.calls(node.scope) for node in nodes]
    # Until backward has passed through this tensor, any gradient behind it is another graph's.
    differentiated = type(root) is Leaf or root.note is not None
    has_parameters = any(type(x) is Leaf and isinstance(x.weight, Parameter) for x in everything)
    graph: Graph = {}
    outgoing: dict[Node | Leaf, Edge] = {}

    def add_leaf(leaf: Leaf, seen: Array | None) -> Edge:
        if (weight := leaf.weight) is None:
            vertex = measured(
                "input", leaf.name or "", leaf.note[0] if seen is None else seen, None
            )
        else:
            trained = isinstance(weight, Parameter) if has_parameters else weight.requires_grad
            grad = grad_of(weight) if differentiated and weight.requires_grad else None
            vertex = measured(
                "parameter" if trained else "input",
                str(modules.names.get(id(weight)) or weight.name or ""),
                array_of(weight),
                None if grad is None else array_of(grad),
            )
        graph[vertex] = []
        return outgoing.setdefault(leaf, Edge(vertex, vertex))

    for node, around in zip(nodes, calls, strict=True):
        edges = [
            outgoing.get(source) or add_leaf(source, node.values[index] if node.values else None)
            for index, source in enumerate(node.inputs)
            if not is_number(source)
        ]
        if len(edges) == 2 and node.op.name in SECOND_OPERAND:
            mark = f"{edges[1].mark} {SECOND_OPERAND[node.op.name]}"
            edges[1] = edges[1]._replace(mark=mark)
        value, grad = node.note or (None, None)
        value = array_of(tensor) if node is root else value if node.out is None else node.out
        if (is_mark(node) or value is None) and node is not root:
            outgoing[node] = edges[0]._replace(mark=".T")
            continue
        vertex = measured("op", op_title(node), value, grad if differentiated else None)
        vertex.name, vertex.calls, vertex.node = node.name, around, node
        graph[vertex], outgoing[node] = without_twins(edges), Edge(vertex, vertex)
    if type(root) is Leaf:
        add_leaf(root, array_of(tensor))
    for vertex, users in users_of(graph).items():
        vertex.uses = len(users)
        if vertex.is_leaf:
            place_leaf(vertex, users, graph)
    return graph


def times(count: int) -> str:
    return "twice" if count == 2 else f"{count:,} times"


def without_twins(edges: list[Edge]) -> list[Edge]:
    """One edge for an operand that is given several times, as in `x * x`."""
    if len(edges) == len(set(edges)):
        return edges
    return [
        edge if count == 1 else edge._replace(mark=f"{edge.mark} {times(count)}")
        for edge, count in Counter(edges).items()
    ]


def place_leaf(leaf: Vertex, users: list[Vertex], graph: Graph) -> None:
    """Put a parameter, or a constant such as dropout's mask, into the module that uses it."""
    if leaf.role == "input" and not leaf.title and leaf.grad is None and users[0].calls:
        joins_a_result = any(not edge.source.is_leaf for edge in graph[users[0]][:3])
        leaf.role = "constant" if joins_a_result else "input"
    if leaf.role != "input":
        leaf.calls = shared_calls(users)
