"""Recurrent layers. Each is one function from a step's two projections to the next state."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.nn import init
from autograd_mini.nn.layers import linear, only_defaults
from autograd_mini.nn.module import Module, Parameter
from autograd_mini.ops.neural.activations import relu, sigmoid
from autograd_mini.ops.neural.random import dropout

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class Recurrent(Module):
    """Takes (length, batch, features), or one sequence. Gives all outputs and the last state."""

    gates: int
    states = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        only_defaults(self, proj_size=(proj_size, 0))
        if min(hidden_size, num_layers) < 1:
            raise ValueError("hidden_size and num_layers must be at least 1")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional
        rows, bound = self.gates * hidden_size, 1 / math.sqrt(hidden_size)
        for layer in range(num_layers):
            features = hidden_size * (1 + bidirectional) if layer else input_size
            shapes = [(rows, features), (rows, hidden_size), *[(rows,)] * (2 * bias)]
            for suffix in self.suffixes(layer):
                for name, shape in zip(WEIGHTS, shapes, strict=False):
                    values = np.asfortranarray(
                        init.uniform(shape, bound)
                    )  # as `Linear` lays it out
                    setattr(self, name + suffix, Parameter(values, dtype=dtype))

    def suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def step(self, by_input: Value, by_hidden: Value, *state: Value) -> tuple[Value, ...]:
        raise NotImplementedError

    def split(self, x: Value) -> list[Value]:
        size = self.hidden_size
        return [x[..., start : start + size] for start in range(0, x.shape[-1], size)]

    def first_states(self, x: Tensor, hx: Any) -> list[Tensor]:
        shape = (self.num_layers * (1 + self.bidirectional), *x.shape[1:-1], self.hidden_size)
        if hx is None:
            return [Tensor(np.zeros(shape, self.weight_hh_l0.dtype))] * self.states  # type: ignore[attr-defined]
        given = [as_tensor(each) for each in (hx if isinstance(hx, tuple | list) else [hx])]
        if [each.shape for each in given] != [shape] * self.states:
            what = "a pair (h, c)" if self.states == 2 else "a state"
            raise ValueError(
                f"the layer takes {what} of shape {shape}, not {[h.shape for h in given]}"
            )
        return given

    def forward(self, x: ArrayLike, hx: Any = None) -> tuple[Tensor, Any]:
        steps: Value = as_tensor(x)
        is_swapped = self.batch_first and steps.ndim == 3
        if steps.ndim not in (2, 3) or not steps.shape[is_swapped]:
            raise ValueError(f"the layer takes one sequence or a batch, not shape {steps.shape}")
        steps = steps.swapaxes(0, 1) if is_swapped else steps
        firsts, lasts = self.first_states(steps, hx), list[Value]()
        for layer in range(self.num_layers):
            steps, outputs = dropout(steps, self.dropout, self.training and layer > 0), []
            for suffix in self.suffixes(layer):
                output, last = self.run(steps, suffix, tuple(each[len(lasts)] for each in firsts))
                outputs.append(output)
                lasts.append(last)
            steps = np.concatenate(outputs, axis=-1) if self.bidirectional else outputs[0]
        state = tuple(map(np.stack, zip(*lasts, strict=True)))
        return steps.swapaxes(0, 1) if is_swapped else steps, state if self.states > 1 else state[0]

    def run(
        self, x: Tensor, suffix: str, state: tuple[Value, ...]
    ) -> tuple[Value, tuple[Value, ...]]:
        weights: list[Any] = [getattr(self, name + suffix, None) for name in WEIGHTS]
        by_input, recurrent, bias = linear(x, weights[0], weights[2]), weights[1].T, weights[3]
        way, outputs = -1 if suffix.endswith("reverse") else 1, []
        for time in range(len(x))[::way]:
            by_hidden = state[0] @ recurrent
            state = self.step(
                by_input[time], by_hidden if bias is None else by_hidden + bias, *state
            )
            outputs.append(state[0])
        return np.stack(outputs[::way]), state


class RNN(Recurrent):
    gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **options: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        super().__init__(input_size, hidden_size, num_layers, *args, **options)
        self.nonlinearity = nonlinearity

    def step(self, by_input: Value, by_hidden: Value, *state: Value) -> tuple[Value, ...]:
        total = by_input + by_hidden
        return (np.tanh(total) if self.nonlinearity == "tanh" else relu(total),)


class LSTM(Recurrent):
    gates, states = 4, 2

    def step(self, by_input: Value, by_hidden: Value, *state: Value) -> tuple[Value, ...]:
        let_in, keep, candidate, let_out = self.split(by_input + by_hidden)
        cell: Value = sigmoid(keep) * state[1] + sigmoid(let_in) * np.tanh(candidate)
        return sigmoid(let_out) * np.tanh(cell), cell


class GRU(Recurrent):
    gates = 3

    def step(self, by_input: Value, by_hidden: Value, *state: Value) -> tuple[Value, ...]:
        inputs, hiddens = self.split(by_input), self.split(by_hidden)
        reset, keep = sigmoid(inputs[0] + hiddens[0]), sigmoid(inputs[1] + hiddens[1])
        candidate = np.tanh(inputs[2] + reset * hiddens[2])
        return (candidate + keep * (state[0] - candidate),)
