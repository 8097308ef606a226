"""An optimizer is one function from a weight, its gradient and its state to their next values."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, as_tensor, node_of
from autograd_mini.core.updating import put_back, take_out, to_read
from autograd_mini.nn.state import load_tensors, snapshot


def distinct(parameters: Tensor | Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Each tensor once, since a weight listed twice must not be updated twice."""
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    for item in listed:
        if not isinstance(item, Tensor) or node_of(item) is not None:
            raise TypeError(f"expected leaf tensors, as from model.parameters(), not {item!r}")
    return tuple({id(item): item for item in listed}.values())


def require(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")
    return float(value)


def flush_subnormals(average: Value, step: Value) -> Value:
    """A dead unit's averages decay into numbers so small that arithmetic on them is slow."""
    if (
        isinstance(step, float) and float(step) % 16
    ):  # three passes over an array; free in a fused loop
        return average
    return np.where(abs(average) < np.finfo(average.dtype).tiny, 0, average)


class Optimizer:
    """Subclasses name their state in `slots`, and write `update` with NumPy's functions."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, slots: tuple[str, ...]) -> None:
        self.parameters = distinct(parameters)
        if not self.parameters:
            raise ValueError("the optimizer got no parameters")
        # A tensor, so that a compiled step reads it afresh on each call.
        self._lr = Tensor(require("lr", lr))
        self._slots = ("step", *slots)
        self._state = tuple(
            (Tensor(0.0), *(as_tensor(np.zeros_like(weight)) for _ in slots))
            for weight in self.parameters
        )

    @property
    def lr(self) -> float:
        return float(self._lr.item())

    @lr.setter
    def lr(self, value: float | Tensor) -> None:
        self._lr.assign(value if isinstance(value, Tensor) else require("lr", value))

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        """The next weight and state. `step` counts from 1; it and `lr` are float64 scalars.

        It may write to `weight` and `state`, but not to `grad`.
        """
        raise NotImplementedError

    def zero_grad(self) -> None:
        for weight in self.parameters:
            weight.grad = None

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        with no_grad():
            lr = to_read(self._lr)
            for weight, (count, *state) in zip(self.parameters, self._state, strict=True):
                if not weight.requires_grad or (gradient := weight.grad) is None:
                    continue
                step = take_out(count)[()] + 1
                value, *averages = self.update(
                    take_out(weight), to_read(gradient), lr, step, *map(take_out, state)
                )
                put_back(weight, value)
                put_back(count, step)
                for tensor, average in zip(state, averages, strict=True):
                    put_back(tensor, flush_subnormals(average, step))

    def _tensors(self) -> dict[str, Tensor]:
        named = {
            f"{index}.{slot}": tensor
            for index, state in enumerate(self._state)
            for slot, tensor in zip(self._slots, state, strict=True)
        }
        return {"lr": self._lr, **named}

    def state_dict(self) -> dict[str, Tensor]:
        return snapshot(self._tensors())

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        load_tensors(self._tensors(), state)


class SGD(Optimizer):
    """v ← momentum·v + (1 − dampening)·g, then w ← w − lr·v. The first step takes v = g."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov needs momentum, and no dampening")
        super().__init__(parameters, lr, ("momentum_buffer",) if momentum else ())
        self.momentum, self.dampening = require("momentum", momentum), float(dampening)
        self.weight_decay, self.nesterov = require("weight_decay", weight_decay), nesterov

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        if self.weight_decay:
            grad = grad + self.weight_decay * weight
        if state:
            share = (1 - self.dampening * (step > 1)).astype(weight.dtype)
            (velocity,) = state
            velocity *= self.momentum
            velocity += share * grad
            grad, state = (
                grad + self.momentum * velocity if self.nesterov else velocity,
                (velocity,),
            )
        elif self.momentum:
            raise RuntimeError("this SGD was made without momentum; make a new one to add it")
        weight -= lr.astype(weight.dtype) * grad
        return weight, *state


class Adam(Optimizer):
    """Steps along the gradient's running mean, divided by its running root mean square."""

    decoupled, usual_decay = False, 0.0

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float | None = None,
    ) -> None:
        weight_decay = self.usual_decay if weight_decay is None else weight_decay
        super().__init__(parameters, lr, ("exp_avg", "exp_avg_sq"))
        self.betas = require("betas[0]", betas[0], 1), require("betas[1]", betas[1], 1)
        self.eps, self.weight_decay = require("eps", eps), require("weight_decay", weight_decay)

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        (mean, square), (beta1, beta2), dtype = state, self.betas, weight.dtype
        if self.weight_decay and self.decoupled:
            weight *= (1 - lr * self.weight_decay).astype(dtype)
        elif self.weight_decay:
            grad = grad + self.weight_decay * weight
        mean *= beta1  # in place where it can be: new arrays cost as much as sums
        mean += (1 - beta1) * grad
        square *= beta2
        change = (1 - beta2) * grad
        change *= grad
        square += change
        # Both bias corrections are folded into two scalars, which saves passes over the arrays.
        root = np.sqrt(1 - beta2**step)
        spread = np.sqrt(square)
        spread += (self.eps * root).astype(dtype)
        change = mean / spread
        change *= (lr * root / (1 - beta1**step)).astype(dtype)
        weight -= change
        return weight, mean, square


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, apart from the gradient."""

    decoupled, usual_decay = True, 1e-2
