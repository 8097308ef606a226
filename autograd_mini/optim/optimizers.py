"""SGD, RMSprop, Adam and AdamW."""

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.optim.base import Optimizer, Parameters


class SGD(Optimizer):
    """v ← momentum·v + (1 − dampening)·g, then w ← w − lr·v. The first step takes v = g."""

    momentum: float
    dampening: float
    weight_decay: float
    nesterov: bool

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(parameters, lr, ())
        self.configure(
            momentum=momentum, dampening=dampening, weight_decay=weight_decay, nesterov=nesterov
        )
        for group in self.param_groups:
            if group["nesterov"] and (not group["momentum"] or group["dampening"]):
                raise ValueError("nesterov needs momentum, and no dampening")
        self.add_slot("momentum_buffer", needed_by="momentum")

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        if self.weight_decay:
            grad = grad + self.weight_decay * weight
        if state and self.momentum:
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


class RMSprop(Optimizer):
    """Steps along the gradient, divided by its running root mean square."""

    alpha: float
    eps: float
    weight_decay: float
    momentum: float
    centered: bool

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        super().__init__(parameters, lr, ("square_avg",))
        self.configure(
            alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum, centered=centered
        )
        self.add_slot("momentum_buffer", needed_by="momentum")
        self.add_slot("grad_avg", needed_by="centered")

    def update(
        self, weight: Value, grad: Value, lr: Value, step: Value, *state: Value
    ) -> tuple[Value, ...]:
        slots = dict(zip(self._slots[1:], state, strict=True))
        if self.weight_decay:
            grad = grad + self.weight_decay * weight
        square = slots["square_avg"] = self.alpha * state[0] + (1 - self.alpha) * grad * grad
        if self.centered:
            mean = slots["grad_avg"] = self.alpha * slots["grad_avg"] + (1 - self.alpha) * grad
            square = np.maximum(square - mean * mean, 0)
        change = grad / (np.sqrt(square) + self.eps)
        if self.momentum:
            change = slots["momentum_buffer"] = self.momentum * slots["momentum_buffer"] + change
        weight -= lr.astype(weight.dtype) * change
        return weight, *slots.values()


class Adam(Optimizer):
    """Steps along the gradient's running mean, divided by its running root mean square."""

    decoupled, usual_decay = False, 0.0
    betas: tuple[float, float]
    eps: float
    weight_decay: float

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float | None = None,
    ) -> None:
        weight_decay = self.usual_decay if weight_decay is None else weight_decay
        super().__init__(parameters, lr, ("exp_avg", "exp_avg_sq"))
        self.configure(betas=betas, eps=eps, weight_decay=weight_decay)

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
        root = (1 - beta2**step) ** 0.5
        spread = np.sqrt(square)
        spread += (self.eps * root).astype(dtype)
        change = mean / spread
        change *= (lr * root / (1 - beta1**step)).astype(dtype)
        weight -= change
        return weight, mean, square


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, apart from the gradient."""

    decoupled, usual_decay = True, 1e-2
