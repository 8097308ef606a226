"""Parameters that share a learning rate and other settings."""

import math
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any

from autograd_mini.core.tensor import Tensor, node_of


def distinct(parameters: Tensor | Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Each tensor once, since a weight listed twice must not be updated twice."""
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    for item in listed:
        if not isinstance(item, Tensor) or node_of(item) is not None:
            raise TypeError(f"expected leaf tensors, as from model.parameters(), not {item!r}")
    return tuple({id(item): item for item in listed}.values())


def checked(name: str, value: Any) -> Any:
    """A setting as Python's numbers, which promote no float32."""
    if isinstance(value, bool):
        return value
    if isinstance(value, tuple | list):
        return tuple(checked(name, each) for each in value)
    below = 1 if name in ("betas", "alpha") else math.inf
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")
    return float(value)


def settings_of(optimizer: Any) -> dict[str, Any]:
    """Its public attributes that are numbers, or tuples of them."""

    def is_setting(value: Any) -> bool:
        parts = value if isinstance(value, tuple) and value else [value]
        return all(isinstance(part, int | float) for part in parts)

    return {k: v for k, v in vars(optimizer).items() if k[0] != "_" and is_setting(v)}


class Group(MutableMapping[str, Any]):
    """One of `optimizer.param_groups`. What it does not set, it takes from the optimizer."""

    def __init__(self, optimizer: Any, lr: float, given: dict[str, Any]) -> None:
        self.optimizer, self.parameters = optimizer, distinct(given["params"])
        self.own: dict[str, Any] = {}
        self.rate = Tensor(0.0)  # a tensor, so that a compiled step reads it afresh on each call
        self.initial_lr: float | None = None  # the rate before a schedule took its first value
        self.update({"lr": lr} | {key: value for key, value in given.items() if key != "params"})
        self.first_lr = self["lr"]

    def __getitem__(self, key: str) -> Any:
        if key in ("params", "lr"):
            return list(self.parameters) if key == "params" else float(self.rate.item())
        return self.own[key] if key in self.own else settings_of(self.optimizer)[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "params":
            raise TypeError("a group's parameters are fixed; make a new optimizer")
        if key == "lr":
            self.rate.assign(value if isinstance(value, Tensor) else checked(key, value))
            self.initial_lr = None
        else:
            self.own[key] = value if key == "name" else checked(key, value)

    def __delitem__(self, key: str) -> None:
        del self.own[key]

    def __iter__(self) -> Iterator[str]:
        return iter(("params", "lr", *(settings_of(self.optimizer) | self.own)))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr({**self, "params": f"{len(self.parameters)} tensors"})

    def tuned(self) -> Any:
        """The optimizer, with this group's settings for its attributes."""
        if not self.own:
            return self.optimizer
        if unknown := self.own.keys() - vars(self.optimizer).keys() - {"name"}:
            raise TypeError(f"{type(self.optimizer).__name__} has no setting {', '.join(unknown)}")
        twin = object.__new__(type(self.optimizer))
        vars(twin).update(vars(self.optimizer) | self.own)
        return twin
