"""A module holds parameters and other modules as plain attributes."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from numpy.typing import ArrayLike, DTypeLike

from autograd_mini import habits
from autograd_mini.core.arrays import NUMBERS
from autograd_mini.core.hooks import Scope, current_scope
from autograd_mini.core.operators import PLAIN
from autograd_mini.core.sites import Site, is_library, user_site
from autograd_mini.core.tensor import Tensor
from autograd_mini.core.trees import held_by
from autograd_mini.nn.state import Unmatched, load_tensors, snapshot

Hook = Callable[["Module", tuple[Any, ...], Any], Any]
Members = list[tuple[str, Any]]


class Parameter(Tensor):
    """A tensor that a module offers to its optimizer."""

    __slots__ = ()

    def __init__(
        self,
        data: ArrayLike,
        requires_grad: bool = True,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(data, requires_grad, dtype, name)


PLAIN.add(Parameter)


def dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def members(name: str, item: Any) -> Iterator[tuple[str, Any]]:
    """An attribute, or what it holds if it is a container."""
    if isinstance(item, (Tensor, Module)):
        yield name, item
        return
    for key, inner in held_by(item):
        if isinstance(item, set | frozenset) and isinstance(inner, Parameter | Module):
            raise TypeError(f"the set {name!r} has no order to name its layers by; use a list")
        yield from members(f"{name}.{key}", inner)


def each_once(named: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    unique: dict[int, tuple[str, Any]] = {}
    for name, item in named:
        unique.setdefault(id(item), (name, item))
    return list(unique.values())


class HookHandle:
    """It also works as a `with` block, at whose end the hook is removed."""

    def __init__(self, module: Module, hook: Hook) -> None:
        self.module, self.hook = module, hook

    def remove(self) -> None:
        hooks = vars(self.module).get("_hooks", ())
        vars(self.module)["_hooks"] = tuple(each for each in hooks if each is not self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


class Module:
    """A part of a network. Set parameters and modules as attributes, and define `forward`."""

    __slots__ = ("__dict__", "__weakref__", "_site")

    training = True
    _buffers: tuple[str, ...] = ()
    _hooks: tuple[HookHandle, ...] = ()
    _site: Site | None  # that of its ops, if its forward is ours

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)
        code = getattr(cls.forward, "__code__", None)
        is_ours = code and is_library(code.co_filename) and not hasattr(cls.forward, "__wrapped__")
        object.__setattr__(module, "_site", user_site() if is_ours else None)
        if is_ours and kwargs and (advice := habits.for_arguments(kwargs.keys() - {"dim"})):
            raise TypeError(f"{cls.__name__} does not take all of these arguments{advice}")
        return module

    def __init__(self) -> None:
        """A subclass need not call it. It is here to refuse arguments."""

    def __getstate__(self) -> Any:
        state: Any = super().__getstate__()
        slots = {name: value for name, value in state[1].items() if name != "_site"}
        return (state[0], slots) if slots else state[0]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        token = current_scope.set(tuple.__new__(Scope, (self, current_scope.get(), self._site)))
        try:
            output = self.forward(*args, **kwargs)
        except ValueError as error:
            if type(error) is ValueError and not hasattr(error, "layer"):
                error.layer = path = path_of(current_scope.get())  # type: ignore[attr-defined,arg-type]
                if path:
                    error.args = (f"in layer {path!r} ({type(self).__name__}): {error}",)
            raise
        finally:
            current_scope.reset(token)
        for handle in self._hooks:
            replacement = handle.hook(self, args, output)
            output = output if replacement is None else replacement
        return output

    def register_forward_hook(self, hook: Hook) -> HookHandle:
        """Have `hook(module, inputs, output)` called after each forward, until `.remove()`.

        What it returns, unless that is None, takes the output's place.
        """
        self._hooks = (*self._hooks, HookHandle(self, hook))
        return self._hooks[-1]

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name!r} would stop being a parameter; change its numbers with "
                f"{name}.assign(...), or replace it with an nn.Parameter"
            )
        super().__setattr__(name, value)

    def register_buffer(self, name: str, value: ArrayLike) -> None:
        """Keep a tensor that is saved with the weights but not trained."""
        setattr(self, name, Tensor(value))
        self._buffers = (*self._buffers, name)

    def _members(self) -> Members:
        found: Members = []
        for name, item in vars(self).items():
            if isinstance(item, Tensor):
                found.append((name, item))
            elif type(item) not in NUMBERS:
                found += members(name, item)
        return found

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return ((name, item) for name, item in self._members() if isinstance(item, Module))

    def _every_path(self, prefix: str, *outer: int) -> list[tuple[str, Module, Members]]:
        """Each module under each of its names, with its members."""
        outer, own = (id(self), *outer), self._members()
        found = [(prefix, self, own)]
        for name, item in own:
            if isinstance(item, Module) and id(item) not in outer:  # it may refer to its owner
                found += Module._every_path(item, dotted(prefix, name), *outer)
        return found

    def named_modules(self, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """This module and all that are inside it, each once, under its first dotted name."""
        return iter(each_once(path[:2] for path in self._every_path(prefix)))

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def named_state(self) -> Iterator[tuple[str, Tensor]]:
        """The parameters and buffers themselves."""
        for prefix, module, own in self._every_path(""):
            for name, item in own:
                if Module._is_state(module, name, item):
                    yield dotted(prefix, name), item

    def _is_state(self, name: str, item: Any) -> bool:
        return isinstance(item, Parameter) or name in self._buffers

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, under its first dotted name."""
        return each_once(pair for pair in self.named_state() if isinstance(pair[1], Parameter))

    def parameters(self) -> list[Parameter]:
        return [parameter for _, parameter in self.named_parameters()]

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and buffers as they are now; later training does not change them."""
        return snapshot(dict(self.named_state()))

    def load_state_dict(self, state: Mapping[str, ArrayLike], strict: bool = True) -> Unmatched:
        """Take all of `state`, or raise and take none of it.

        Unless `strict`, keys that only one side has are passed over, and returned.
        """
        return load_tensors(dict(self.named_state()), state, strict)

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def train(self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        children = [f"\n({name}): {child!r}" for name, child in self.named_children()]
        if children:
            return f"{type(self).__name__}({''.join(children)}".replace("\n", "\n  ") + "\n)"
        settings = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, int | float | str | tuple)
            if name != "training" and name[0] != "_"
        )
        return f"{type(self).__name__}({', '.join(settings)})"


habits.teach(Module, habits.OF_MODULES)


def path_of(scope: Scope) -> str:
    """The dotted name of a running module within the outermost one."""
    root = scope
    while root.parent:
        root = root.parent
    return next((name for name, each in root.module.named_modules() if each is scope.module), "")


def require_module(owner: Module, layer: Any) -> Module:
    if not isinstance(layer, Module):
        raise TypeError(f"{type(owner).__name__} takes modules, such as nn.ReLU(), not {layer!r}")
    return layer


class Container(Module):
    """Its layers have their index or key for a name."""

    layers: Any

    def _members(self) -> Members:
        return [(name.removeprefix("layers."), item) for name, item in super()._members()]

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        yield from self.layers

    def __getitem__(self, key: Any) -> Any:
        return self.layers[key]

    def __setitem__(self, key: Any, layer: Module) -> None:
        self.layers[key] = require_module(self, layer)

    def __delitem__(self, key: Any) -> None:
        del self.layers[key]


class ModuleList(Container):
    """A list of modules. A plain list does as well."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.layers = []
        self.extend(modules or ())

    def __getitem__(self, index: int | slice) -> Any:
        return ModuleList(self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def append(self, module: Module) -> Self:
        return self.extend([module])

    def extend(self, modules: Iterable[Module]) -> Self:
        self.layers += [require_module(self, layer) for layer in modules]
        return self

    def insert(self, index: int, module: Module) -> None:
        self.layers.insert(index, require_module(self, module))


class Sequential(ModuleList):
    """Modules that run one after the other."""

    def __init__(self, *layers: Module) -> None:
        super().__init__(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]


class ModuleDict(Container):
    """A dict of modules. A plain dict does as well."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] = ()) -> None:
        self.layers = {}
        self.update(modules)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("layers", ()):
            return self.layers[name]
        return object.__getattribute__(self, name)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        for key, layer in dict(modules).items():
            self[key] = layer

    def keys(self) -> Any:
        return self.layers.keys()

    def values(self) -> Any:
        return self.layers.values()

    def items(self) -> Any:
        return self.layers.items()
