"""An optimizer is one function from a weight, its gradient and its state to their next values."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, array_of, as_tensor
from autograd_mini.core.updating import put_back, take_out, to_read
from autograd_mini.nn.state import load_tensors, snapshot
from autograd_mini.optim.groups import Group, checked, settings_of

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]


def flush_subnormals(average: Value) -> Value:
    """A dead unit's averages decay into numbers so small that arithmetic on them is slow."""
    return np.where(abs(average) < np.finfo(average.dtype).tiny, 0, average)


def as_reals(x: Value) -> Value:
    """What an update works on. Squares of float16 underflow, and a complex number is a pair."""
    if x.dtype.kind == "c":
        return np.stack([x.real, x.imag])
    return x.astype(np.float32) if x.dtype.itemsize < 4 else x


class Optimizer:
    """Subclasses name their state in `slots`, and write `update` with NumPy's functions."""

    def __init__(self, parameters: Parameters, lr: float, slots: tuple[str, ...]) -> None:
        listed: list[Any] = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        is_grouped = listed and all(isinstance(item, dict) for item in listed)
        self._groups = [
            Group(self, lr, x) for x in (listed if is_grouped else [{"params": listed}])
        ]
        self.parameters = tuple(weight for group in self._groups for weight in group.parameters)
        if not self.parameters:
            raise ValueError("the optimizer got no parameters")
        if len(set(map(id, self.parameters))) < len(self.parameters):
            raise ValueError("a parameter is in more than one group")
        self._slots: tuple[str, ...] = ("step",)
        self._state: tuple[tuple[Tensor, ...], ...] = tuple((Tensor(0.0),) for _ in self.parameters)
        for slot in slots:
            self.add_slot(slot)

    def configure(self, **settings: Any) -> None:
        """Check the settings and make them attributes, which a group may override."""
        vars(self).update({name: checked(name, value) for name, value in settings.items()})
        for group in self._groups:
            group.tuned()

    def add_slot(self, slot: str, needed_by: str | None = None) -> None:
        """Give each parameter an array of zeros, unless no group has that setting on."""
        if needed_by is None or any(group[needed_by] for group in self._groups):
            zeros = (Tensor(np.zeros_like(as_reals(array_of(x)))) for x in self.parameters)
            self._slots += (slot,)
            self._state = tuple((*old, new) for old, new in zip(self._state, zeros, strict=True))

    @property
    def param_groups(self) -> list[Group]:
        return list(self._groups)

    @property
    def lr(self) -> float:
        """The first group's rate. Setting it keeps the groups in their first proportions."""
        return float(self._groups[0]["lr"])

    @lr.setter
    def lr(self, value: float | Tensor) -> None:
        first, *others = self._groups
        first["lr"] = value
        for group in others:
            group["lr"] = value * (group.first_lr / first.first_lr if first.first_lr else 1)

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        """The next weight and state. `step` counts from 1; it and `lr` are float64 scalars.

        It may write to `weight` and `state`, but not to `grad`.
        """
        raise NotImplementedError

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight in self.parameters:
            weight.grad = None if set_to_none or weight.grad is None else np.zeros_like(weight)

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        states = iter(self._state)
        with no_grad():
            for group, update in [(group, group.tuned().update) for group in self._groups]:
                lr = to_read(group.rate)
                for weight, (count, *state) in zip(group.parameters, states, strict=False):
                    if not weight.requires_grad or (gradient := weight.grad) is None:
                        continue
                    step, value, grad = to_read(count) + 1, take_out(weight), to_read(gradient)
                    kind = value.dtype.char
                    if kind not in "fd":  # a complex weight descends along the conjugate
                        value, grad = as_reals(value), as_reals(np.conjugate(grad))
                    value, *averages = update(value, grad, lr, step, *map(take_out, state))
                    put_back(weight, value[0] + 1j * value[1] if kind in "FD" else value)
                    put_back(count, step)
                    is_due = not (isinstance(step, float) and float(step) % 16)  # it costs 3 passes
                    for tensor, average in zip(state, averages, strict=True):
                        put_back(tensor, flush_subnormals(average) if is_due else average)

    def _tensors(self) -> dict[str, Tensor]:
        named = {
            f"{index}.{slot}": tensor
            for index, state in enumerate(self._state)
            for slot, tensor in zip(self._slots, state, strict=True)
        }
        return {
            key_of(number, "lr"): group.rate for number, group in enumerate(self._groups)
        } | named

    def _settings(self) -> dict[str, tuple[Group, str]]:
        numbered = enumerate(self._groups)
        return {
            key_of(n, name): (group, name) for n, group in numbered for name in settings_of(self)
        }

    def state_dict(self) -> dict[str, Tensor]:
        """The rates, the settings, and each parameter's count of steps and averages."""
        settings = {key: as_tensor(group[name]) for key, (group, name) in self._settings().items()}
        return snapshot(self._tensors() | settings)

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Settings that `state` does not have stay as they are."""
        settings = self._settings()
        load_tensors(self._tensors(), {key: x for key, x in state.items() if key not in settings})
        for key in settings.keys() & state.keys():
            (group, name), value = settings[key], as_tensor(state[key]).tolist()
            value = tuple(value) if isinstance(value, list) else value
            if value != group[name]:
                is_shared = len(self._groups) == 1 and name not in group.own
                (vars(self) if is_shared else group.own)[name] = value
        for group in self._groups:
            group.initial_lr = None


def key_of(group: int, name: str) -> str:
    return f"groups.{group}.{name}" if group else name
