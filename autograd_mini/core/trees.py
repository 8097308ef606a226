"""Nested tuples, lists and dicts, which functions take and return in place of one array."""

from collections import UserDict, UserList, deque
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, TypeAlias

Tree: TypeAlias = Any  # a leaf, or a tuple, list or dict of trees
CONTAINERS = frozenset((tuple, list, dict))


def is_nested(item: object) -> bool:
    return (kind := type(item)) in CONTAINERS or (
        issubclass(kind, tuple) and hasattr(kind, "_fields")
    )


def map_tree(function: Callable[[Any], Any], tree: Tree) -> Tree:
    """Apply `function` to each leaf, and keep the nesting."""
    if not is_nested(tree):
        return function(tree)
    if type(tree) is dict:
        return {key: map_tree(function, value) for key, value in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)([map_tree(function, value) for value in tree])
    return type(tree)(*[map_tree(function, value) for value in tree])


def leaves(tree: Tree) -> list[Any]:
    """The leaves, in the order of `map_tree`."""
    if not is_nested(tree):
        return [tree]
    found: list[Any] = []
    for item in tree.values() if type(tree) is dict else tree:
        found += leaves(item)
    return found


def with_leaves(tree: Tree, new: list[Any]) -> Tree:
    remaining = iter(new)
    return map_tree(lambda _: next(remaining), tree)


def held_by(item: Any) -> Iterable[tuple[Any, Any]]:
    """What any of Python's containers holds, by key, index or field."""
    if isinstance(item, dict | UserDict):
        return item.items()
    if isinstance(item, list | tuple | deque | UserList | set | frozenset):
        return enumerate(item)
    if isinstance(item, SimpleNamespace):
        return vars(item).items()
    names = getattr(type(item), "__dataclass_fields__", ())
    return [(name, getattr(item, name, None)) for name in names]
