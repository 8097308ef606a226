"""An optimizer is one function from a weight, its gradient and its state to their next values."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from autograd_mini.core.context import everything_is_heard, no_grad
from autograd_mini.core.state import load_tensors
from autograd_mini.core.tensor import Tensor


def distinct(parameters: Tensor | Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Each tensor once, since a weight listed twice must not be updated twice."""
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    for item in listed:
        if not isinstance(item, Tensor) or item._node is not None:
            raise TypeError(f"expected leaf tensors, as from model.parameters(), not {item!r}")
    return tuple({id(item): item for item in listed}.values())


def require(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}")
    return float(value)


def without_subnormals(x: Any) -> Any:
    """A dead unit's averages decay into numbers so small that arithmetic on them is slow."""
    return np.where(abs(x) < np.finfo(x.dtype).tiny, 0, x)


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
            (Tensor(0.0), *(Tensor(np.zeros_like(weight._array)) for _ in slots))
            for weight in self.parameters
        )

    @property
    def lr(self) -> float:
        return float(self._lr.item())

    @lr.setter
    def lr(self, value: float | Tensor) -> None:
        self._lr.assign(value if isinstance(value, Tensor) else require("lr", value))

    def update(self, weight: Any, grad: Any, lr: Any, step: Any, *state: Any) -> tuple[Any, ...]:
        """The next weight and state. `step` counts from 1; it and `lr` are float64 scalars."""
        raise NotImplementedError

    def zero_grad(self) -> None:
        for weight in self.parameters:
            weight.grad = None

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        heard = everything_is_heard()  # otherwise bare arrays are faster
        with no_grad():
            for weight, state in zip(self.parameters, self._state, strict=True):
                if not weight.requires_grad or (gradient := weight.grad) is None:
                    continue
                tensors = (weight, gradient, self._lr, *state)
                value, grad, lr, step, *rest = tensors if heard else [t._array for t in tensors]
                step = step + 1 if heard else step[()] + 1  # NumPy's scalars are faster than 0-d
                lr = lr if heard else lr[()]
                value, *rest = self.update(value, grad, lr, step, *rest)
                if heard or step % 16 == 0:  # free in a kernel, but three more passes in NumPy
                    rest = [without_subnormals(average) for average in rest]
                for tensor, new in zip((weight, *state), (value, step, *rest), strict=True):
                    if heard:
                        tensor.assign(new)
                    else:  # nobody else holds `new`, so it needs no copy
                        tensor._array = np.asarray(new, tensor._array.dtype)

    def _tensors(self) -> dict[str, Tensor]:
        named = {
            f"{index}.{slot}": tensor
            for index, state in enumerate(self._state)
            for slot, tensor in zip(self._slots, state, strict=True)
        }
        return {"lr": self._lr, **named}

    def state_dict(self) -> dict[str, Tensor]:
        return {key: tensor.detach() for key, tensor in self._tensors().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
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

    def update(self, weight: Any, grad: Any, lr: Any, step: Any, *state: Any) -> tuple[Any, ...]:
        if self.weight_decay:
            grad = grad + self.weight_decay * weight
        if state:
            share = (1 - self.dampening * (step > 1)).astype(weight.dtype)
            state = (self.momentum * state[0] + share * grad,)
            grad = grad + self.momentum * state[0] if self.nesterov else state[0]
        elif self.momentum:
            raise RuntimeError("this SGD was made without momentum; make a new one to add it")
        return weight - lr.astype(weight.dtype) * grad, *state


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

    def update(self, weight: Any, grad: Any, lr: Any, step: Any, *state: Any) -> tuple[Any, ...]:
        (mean, square), (beta1, beta2), dtype = state, self.betas, weight.dtype
        if self.weight_decay and self.decoupled:
            weight = weight * (1 - lr * self.weight_decay).astype(dtype)
        elif self.weight_decay:
            grad = grad + self.weight_decay * weight
        mean, square, change = beta1 * mean, beta2 * square, (1 - beta2) * grad
        mean += (1 - beta1) * grad  # in place where it can be: new arrays cost as much as sums
        change *= grad
        square += change
        # Both bias corrections are folded into two scalars, which saves passes over the arrays.
        root = np.sqrt(1 - beta2**step)
        spread = np.sqrt(square)
        spread += (self.eps * root).astype(dtype)
        change = mean / spread
        change *= (lr * root / (1 - beta1**step)).astype(dtype)
        return weight - change, mean, square


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, apart from the gradient."""

    decoupled, usual_decay = True, 1e-2
