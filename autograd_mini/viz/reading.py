"""Read the graph behind a tensor, before or after backward, into plain vertices and edges."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from autograd_mini.core.arrays import Array, is_abstract
from autograd_mini.core.graph import Leaf, Node, Source, ancestors
from autograd_mini.core.hooks import Scope
from autograd_mini.core.sites import Site
from autograd_mini.core.tensor import Tensor, array_of, grad_of, source_of
from autograd_mini.nn.module import Parameter
from autograd_mini.ops.primitives.shapes import transpose
from autograd_mini.viz.notes import catch_up
from autograd_mini.viz.summary import Summary, measure

Role = Literal["input", "constant", "parameter", "op", "module", "fold"]
# A picture does not keep operands in order, so where the order matters the second one is marked.
SECOND_OPERAND = {"subtract": "minus", "divide": "divisor", "power": "exponent"}


@dataclass(eq=False, slots=True)
class Call:
    """One call of a module."""

    kind: str
    name: str  # dotted, from the outermost module
    parameters: int
    site: Site | None  # for a layer of ours, the line that declared it

    @property
    def title(self) -> str:
        return f"{self.name}: {self.kind}" if self.name else self.kind


class Culprit(NamedTuple):
    """What is to blame for a NaN, an infinity or a failed check."""

    vertex: Vertex
    verdict: str
    in_backward: bool = False


@dataclass(eq=False, slots=True)
class Vertex:
    """A leaf, an op with its result, or a box that stands for many of them."""

    role: Role
    title: str
    value: Array | Summary
    grad: Array | Summary | None = None
    size: float | None = None  # the gradient's norm
    magnitude: float | None = None  # the value's
    broken: bool = False  # NaN in the value, or a gradient that is not finite
    culprit: Culprit | None = None  # if that is this vertex, or one inside it
    name: str | None = None
    calls: tuple[Call, ...] = ()  # the modules around it, outermost first
    span: tuple[int, int] = (0, 0)  # the numbers of its first and last op; of a leaf, its users'
    users: Sequence[Vertex] = ()
    is_stale: bool = False  # a weight that has changed since the ops saw it

    # Of an op
    node: Node | None = None
    operands: Sequence[Edge | complex] = ()

    # Of a box
    members: Sequence[Vertex] = ()
    count: int = 1  # of the leaves and ops that it stands for, also through boxes inside it
    call: Call | None = None
    notes: tuple[str, ...] = ()  # what it holds
    rounds: range = range(0)  # the numbers of those that it holds of a loop
    profile: tuple[float, ...] = ()  # gradient norms along it, in forward order
    rate: float | None = None  # what one round does to that norm, as a geometric mean

    @property
    def is_leaf(self) -> bool:
        return self.role in ("input", "constant", "parameter")


class Edge(NamedTuple):
    source: Vertex
    tensor: Vertex  # what travels here: the source, or a vertex inside it
    mark: str = ""
    uses: int = 1  # of that tensor, by ops in the target
    axes: tuple[int, ...] | None = None  # if it is transposed on the way

    @property
    def is_share(self) -> bool:
        """Whether other edges add to the same gradient. The engine keeps only their sum."""
        return self.tensor.size is not None and self.uses < len(self.tensor.users)


Graph = dict[Vertex, list[Edge]]  # each vertex's incoming edges, in the order of execution


def norm_of(array: Array | Summary) -> float | None:
    return array.norm if isinstance(array, Summary) else measure(array)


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
            self.paths[id(inner)] = (*self.paths[id(inner.parent)], self.call(inner))
        return self.paths[id(scope)]

    def call(self, scope: Scope) -> Call:
        module = scope.module
        if id(module) not in self.names:
            for name, parameter in module.named_parameters():
                self.names.setdefault(id(parameter), name)
            for name, inner in module.named_modules():
                self.names.setdefault(id(inner), name)
        if id(module) not in self.sizes:
            self.sizes[id(module)] = sum(item.size for _, item in module.named_parameters())
        name, size = self.names[id(module)], self.sizes[id(module)]
        return Call(type(module).__name__, name, size, scope.site)


def constant_text(item: complex) -> str:
    return str(item) if isinstance(item, int) else f"{item:g}"


def op_title(node: Node) -> str:
    """`tanh`, or with its Python numbers in place: `power(·, 2)`."""
    if len(node.inputs) > 3 or all(isinstance(item, Source) for item in node.inputs):
        return node.op.name
    operands = ("·" if isinstance(x, Source) else constant_text(x) for x in node.inputs)
    return f"{node.op.name}({', '.join(operands)})"


def as_kept(array: Any) -> Any:
    if type(array) is tuple:
        return Summary(*array)
    if array is not None and not isinstance(array, Summary) and is_abstract(array):
        return Summary(array.shape, array.dtype)
    return array


def measured(role: Role, title: str, value: Any, grad: Any) -> Vertex:
    value, grad = as_kept(value), as_kept(grad)
    size = None if grad is None else norm_of(grad)
    magnitude = 0 if value.dtype.kind in "iub" else norm_of(value)
    broken = math.isnan(magnitude or 0) or not math.isfinite(size or 0)
    return Vertex(role, title, value, grad, size, magnitude, broken)


class Given(NamedTuple):
    """What is known of a graph's weights from elsewhere, and takes the place of their own."""

    names: Mapping[Tensor, str]
    grads: Mapping[Source, Tensor]


def read_graph(tensor: Tensor, given: Given | None = None) -> Graph:
    """The whole graph. A transposed leaf is no vertex, but a mark on its edge."""
    root, modules = source_of(tensor), Modules()
    everything = ancestors(root)
    nodes = [node for node in everything if type(node) is Node]
    catch_up(nodes)
    calls = [modules.calls(node.scope) for node in nodes]
    # Until backward has passed through this tensor, any gradient behind it is another graph's.
    differentiated = type(root) is Leaf or root.note is not None
    has_parameters = any(type(x) is Leaf and isinstance(x.weight, Parameter) for x in everything)
    graph: Graph = {}
    outgoing: dict[Source, Edge] = {}

    def add_leaf(leaf: Source, seen: Array | None) -> Edge:
        assert type(leaf) is Leaf
        if (weight := leaf.weight) is None:
            value = leaf.note[0] if seen is None else seen
            vertex = measured("input", str(leaf.name or ""), value, None)
        else:
            trained = isinstance(weight, Parameter) if has_parameters else weight.requires_grad
            name, value = modules.names.get(id(weight)) or weight.name, array_of(weight)
            grad = grad_of(weight) if differentiated and weight.requires_grad else None
            if given:
                name, grad = name or given.names.get(weight), given.grads.get(leaf)
                value = value if seen is None else seen
            role: Role = "parameter" if trained else "input"
            vertex = measured(
                role, str(name or ""), value, None if grad is None else array_of(grad)
            )
            vertex.is_stale = not given and source_of(weight) is not leaf
        graph[vertex] = []
        return outgoing.setdefault(leaf, Edge(vertex, vertex))

    count = 0
    for node, around in zip(nodes, calls, strict=True):
        operands = [
            outgoing.get(source) or add_leaf(source, node.values[index] if node.values else None)
            if isinstance(source, Source)
            else source
            for index, source in enumerate(node.inputs)
        ]
        edges = [operand for operand in operands if type(operand) is Edge]
        if len(edges) == 2 and node.op.name in SECOND_OPERAND:
            mark = f"{edges[1].mark} {SECOND_OPERAND[node.op.name]}"
            edges[1] = edges[1]._replace(mark=mark)
        value, grad = node.note or (None, None)
        value = array_of(tensor) if node is root else value if node.out is None else node.out
        is_mark = node.op is transpose and type(node.inputs[0]) is Leaf and not node.name
        if (is_mark or value is None) and node is not root:
            outgoing[node] = edges[0]._replace(mark=".T", axes=node.params["axes"])
            continue
        vertex = measured("op", op_title(node), value, grad if differentiated else None)
        vertex.name, vertex.calls, vertex.span = node.name, around, (count, count)
        vertex.node, vertex.operands, count = node, operands, count + 1
        graph[vertex], outgoing[node] = without_twins(edges), Edge(vertex, vertex)
    if type(root) is Leaf:
        add_leaf(root, array_of(tensor))
    for vertex, users in users_of(graph).items():
        vertex.users = users
        if vertex.is_leaf:
            place_leaf(vertex, graph)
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


def place_leaf(leaf: Vertex, graph: Graph) -> None:
    """A leaf such as dropout's mask is a constant of its module, and no input of the model."""
    first, last = leaf.users[0], leaf.users[-1]
    leaf.span = first.span[0], last.span[0]
    if leaf.role == "input" and not leaf.title and leaf.grad is None and first.calls:
        joins_a_result = any(not edge.source.is_leaf for edge in graph[first][:3])
        leaf.role = "constant" if joins_a_result else "input"
