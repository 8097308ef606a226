"""Training steps in float32 with Adam. Each gives its loss.

A model is a function of a dict of weights, a batch and a `Library`, so all three libraries share
its arithmetic. Where a peer has something faster, such as fused attention, its `Library` uses that.
"""

import math

import numpy as np


class Ours:
    def __init__(self):
        import autograd_mini as am

        self.am, self.xp = am, np
        self.relu, self.sigmoid, self.gelu = am.relu, am.sigmoid, am.gelu
        self.cross_entropy = am.cross_entropy
        self.norms = {}

    def linear(self, x, weight, bias):
        return x @ weight + bias

    def layer_norm(self, x, weight, bias):
        layer = self.norms[id(weight)]
        return layer(x)

    batch_norm = layer_norm

    def attention(self, query, key, value):
        scores = query @ key.swapaxes(-1, -2) * query.shape[-1] ** -0.5
        return (
            self.am.softmax(np.where(np.tri(scores.shape[-1], dtype=bool), scores, -np.inf)) @ value
        )

    def lstm(self, x, w):
        projected = x @ w["input"] + w["bias"]
        h = c = np.zeros((x.shape[1], len(w["hidden"])), np.float32)
        for t in range(len(x)):
            i, f, g, o = np.split(projected[t] + h @ w["hidden"], 4, axis=1)
            c = self.sigmoid(f) * c + self.sigmoid(i) * np.tanh(g)
            h = self.sigmoid(o) * np.tanh(c)
        return h

    def conv(self, x, weight, stride):
        return self.am.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)

    def pool(self, x):
        return x.mean((2, 3))

    def slope(self, f):
        return self.am.grad(lambda x: f(x).sum())

    def binary_cross_entropy(self, logits, target):
        return self.am.binary_cross_entropy_with_logits(logits, target, "sum")

    def trainer(self, model, weights, batch, compiled):
        nn = self.am.nn
        w = {name: nn.Parameter(value) for name, value in weights.items()}
        for name in (name for name in w if name.endswith("gain")):
            size = len(w[name])
            layer = nn.BatchNorm2d(size) if "batch" in name else nn.LayerNorm(size)
            layer.weight, layer.bias = w[name], w[name.replace("gain", "shift")]
            self.norms[id(w[name])] = layer
        optimizer, batch = self.am.optim.Adam(w.values()), [self.am.Tensor(x) for x in batch]

        def step(*batch):
            optimizer.zero_grad()
            loss = model(self, w, *batch)
            loss.backward()
            optimizer.step()
            return loss

        step = self.am.compile(step) if compiled else step
        return step, batch, lambda loss: loss.item()


class PyTorch:
    def __init__(self):
        import torch
        from torch.nn import functional

        self.torch = self.xp = torch
        self.functional, self.running = functional, {}
        self.relu, self.sigmoid, self.gelu = torch.relu, torch.sigmoid, functional.gelu
        self.cross_entropy = functional.cross_entropy

    def linear(self, x, weight, bias):
        return self.functional.linear(x, weight.T, bias)

    def layer_norm(self, x, weight, bias):
        return self.functional.layer_norm(x, weight.shape, weight, bias)

    def batch_norm(self, x, weight, bias):
        return self.functional.batch_norm(x, *self.running[len(weight)], weight, bias, True)

    def attention(self, query, key, value):
        return self.functional.scaled_dot_product_attention(query, key, value, is_causal=True)

    def lstm(self, x, w):
        """What `nn.LSTM` calls."""
        start = x.new_zeros(1, x.shape[1], len(w["hidden"]))
        weights = [w["input"].T, w["hidden"].T, w["bias"], self.torch.zeros_like(w["bias"])]
        return self.torch.lstm(x, (start, start), weights, True, 1, 0.0, True, False, False)[1][0]

    def conv(self, x, weight, stride):
        return self.functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2)

    pool = Ours.pool

    def slope(self, f):
        def derivative(x):
            x = x if x.requires_grad else x.detach().requires_grad_()
            return self.torch.autograd.grad(f(x).sum(), x, create_graph=True)[0]

        return derivative

    def binary_cross_entropy(self, logits, target):
        return self.functional.binary_cross_entropy_with_logits(logits, target, reduction="sum")

    def trainer(self, model, weights, batch, compiled):
        torch = self.torch
        torch.set_flush_denormal(True)

        def tensor(array):
            if array.ndim == 4:
                return torch.tensor(array).contiguous(memory_format=torch.channels_last)
            return torch.tensor(array)

        w = {name: tensor(value) for name, value in weights.items()}
        for name in {"input", "hidden"} & w.keys():  # as nn.LSTM lays them out
            w[name] = w[name].T.contiguous().T
        w = {name: value.requires_grad_() for name, value in w.items()}
        self.running = {len(x): (torch.zeros(len(x)), torch.ones(len(x))) for x in w.values()}
        optimizer = torch.optim.Adam(w.values(), fused=True)
        loss_of = torch.compile(model) if compiled else model

        def step(*batch):
            optimizer.zero_grad()
            loss = loss_of(self, w, *batch)
            loss.backward()
            optimizer.step()
            return loss

        return step, list(map(tensor, batch)), lambda loss: loss.item()


class Jax:
    def __init__(self):
        import jax

        self.jax, self.xp = jax, jax.numpy
        self.relu, self.sigmoid = jax.nn.relu, jax.nn.sigmoid

    linear = Ours.linear

    def gelu(self, x):
        return self.jax.nn.gelu(x, approximate=False)

    def cross_entropy(self, logits, labels):
        return -self.xp.take_along_axis(self.jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def layer_norm(self, x, weight, bias, axes=-1):
        return self.jax.nn.standardize(x, axes, epsilon=1e-5) * weight + bias

    def batch_norm(self, x, weight, bias):
        return self.layer_norm(x, weight, bias, (0, 1, 2))

    def attention(self, query, key, value):
        scores = query @ key.swapaxes(-1, -2) * query.shape[-1] ** -0.5
        mask = np.tri(scores.shape[-1], dtype=bool)
        return self.jax.nn.softmax(self.xp.where(mask, scores, -np.inf)) @ value

    def lstm(self, x, w):
        def cell(state, projected):
            i, f, g, o = self.xp.split(projected + state[0] @ w["hidden"], 4, axis=1)
            c = self.sigmoid(f) * state[1] + self.sigmoid(i) * self.xp.tanh(g)
            return (self.sigmoid(o) * self.xp.tanh(c), c), None

        start = self.xp.zeros((x.shape[1], len(w["hidden"])), np.float32)
        return self.jax.lax.scan(cell, (start, start), x @ w["input"] + w["bias"])[0][0]

    def conv(self, x, weight, stride):
        padding, layout = [(len(weight) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        return self.jax.lax.conv_general_dilated(
            x, weight, (stride,) * 2, padding, None, None, layout
        )

    def pool(self, x):
        return x.mean((1, 2))

    def slope(self, f):
        return self.jax.grad(lambda x: f(x).sum())

    def binary_cross_entropy(self, logits, target):
        return (self.jax.nn.softplus(logits) - target * logits).sum()

    def trainer(self, model, weights, batch, compiled):
        jax, xp = self.jax, self.xp
        w = {
            k: xp.asarray(v.transpose(2, 3, 1, 0) if v.ndim == 4 else v) for k, v in weights.items()
        }
        batch = [xp.asarray(x.transpose(0, 2, 3, 1) if x.ndim == 4 else x) for x in batch]
        state = [w, *(jax.tree.map(xp.zeros_like, w) for _ in range(2)), xp.zeros((), np.float32)]

        def update(state, *batch):
            w, mean, square, count = state
            loss, grads = jax.value_and_grad(lambda w: model(self, w, *batch))(w)
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
            square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
            root, count = xp.sqrt(1 - 0.999 ** (count + 1)), count + 1
            size = 1e-3 * root / (1 - 0.9**count)
            w = jax.tree.map(
                lambda x, m, v: x - size * m / (xp.sqrt(v) + 1e-8 * root), w, mean, square
            )
            return [w, mean, square, count], loss

        update = jax.jit(update, donate_argnums=0)

        def step(*batch):
            state[:], loss = update(state, *batch)
            return loss

        return step, batch, float


LIBRARIES = {"compiled": Ours, "eager": Ours, "jax-jit": Jax}
WORKLOADS = {}


def workload(*absent):
    """From a function that gives a model, its weights' shapes and a batch."""

    def register(describe):
        def case(contender, scale):
            if contender in absent:
                return None
            rng = np.random.default_rng(0)
            model, shapes, batch = describe(rng, scale)
            weights = {name: initial(rng, name, shape) for name, shape in shapes.items()}
            batch = [x.astype(np.float32) if x.dtype.kind == "f" else x for x in batch]
            library = LIBRARIES.get(contender, PyTorch)()
            return library.trainer(model, weights, batch, "compile" in contender)

        WORKLOADS[describe.__name__] = case
        return describe

    return register


def initial(rng, name, shape):
    if len(shape) == 1:
        return np.full(shape, name.endswith("gain"), np.float32)
    fan_in = shape[1] if "table" in name else shape[0] if len(shape) == 2 else math.prod(shape[1:])
    return (rng.standard_normal(shape) / math.sqrt(fan_in)).astype(np.float32)


def dense(**layers):
    return {
        k: v for name, (m, n) in layers.items() for k, v in ((name, (m, n)), (f"{name}+", (n,)))
    }


def norms(**sizes):
    return {f"{name} {part}": (n,) for name, n in sizes.items() for part in ("gain", "shift")}


def linear(lib, w, name, x):
    return lib.linear(x, w[name], w[f"{name}+"])


@workload()
def gpt(rng, scale):
    count, length, width, heads, tokens = max(round(16 * scale), 1), 64, 64, 4, 65

    def model(lib, w, ids, targets):
        def norm(name, x):
            return lib.layer_norm(x, w[f"{name} gain"], w[f"{name} shift"])

        x = w["token table"][ids] + w["position table"]
        for n in range(2):
            mixed = linear(lib, w, f"mix{n}", norm(f"first{n}", x)).reshape(
                count, length, 3, heads, -1
            )
            seen = lib.attention(*(mixed[:, :, part].swapaxes(1, 2) for part in range(3)))
            x = x + linear(lib, w, f"join{n}", seen.swapaxes(1, 2).reshape(count, length, width))
            x = x + linear(
                lib, w, f"down{n}", lib.gelu(linear(lib, w, f"up{n}", norm(f"second{n}", x)))
            )
        return lib.cross_entropy(
            linear(lib, w, "head", norm("last", x)).reshape(-1, tokens), targets
        )

    shapes = {"token table": (tokens, width), "position table": (length, width)}
    for n in range(2):
        sizes = {"mix": (1, 3), "join": (1, 1), "up": (1, 4), "down": (4, 1)}
        shapes |= dense(**{f"{k}{n}": (a * width, b * width) for k, (a, b) in sizes.items()})
        shapes |= norms(**{f"first{n}": width, f"second{n}": width})
    shapes |= dense(head=(width, tokens)) | norms(last=width)
    return (
        model,
        shapes,
        [rng.integers(0, tokens, shape) for shape in ((count, length), count * length)],
    )


@workload("torch-compile")
def lstm(rng, scale):
    def model(lib, w, x, labels):
        return lib.cross_entropy(linear(lib, w, "head", lib.lstm(x, w)), labels)

    count = max(round(32 * scale), 2)
    shapes = {"input": (32, 512), "hidden": (128, 512), "bias": (512,)} | dense(head=(128, 10))
    return model, shapes, [rng.standard_normal((50, count, 32)), rng.integers(0, 10, count)]


@workload("torch-compile")
def pinn(rng, scale):
    def model(lib, w, points):
        def u(x):
            for name in "abc":
                x = lib.xp.tanh(linear(lib, w, name, x))
            return linear(lib, w, "d", x)[:, 0]

        first = lib.slope(u)(points)
        second = lib.slope(lambda x: lib.slope(u)(x)[:, 0])(points)
        return ((first[:, 1] + u(points) * first[:, 0] - 0.01 / math.pi * second[:, 0]) ** 2).mean()

    shapes = dense(a=(2, 32), b=(32, 32), c=(32, 32), d=(32, 1))
    return model, shapes, [rng.uniform(-1, 1, (round(1024 * scale), 2))]


@workload()
def vae(rng, scale):
    def model(lib, w, x, noise):
        hidden = lib.relu(linear(lib, w, "encode", x))
        mean, log_variance = linear(lib, w, "mean", hidden), linear(lib, w, "spread", hidden)
        z = mean + lib.xp.exp(0.5 * log_variance) * noise
        logits = linear(lib, w, "draw", lib.relu(linear(lib, w, "decode", z)))
        divergence = -0.5 * (1 + log_variance - mean**2 - lib.xp.exp(log_variance)).sum()
        return (lib.binary_cross_entropy(logits, x) + divergence) / len(x)

    shapes = dense(
        encode=(784, 400), mean=(400, 20), spread=(400, 20), decode=(20, 400), draw=(400, 784)
    )
    count = round(128 * scale)
    return model, shapes, [rng.random((count, 784)), rng.standard_normal((count, 20))]


@workload()
def resnet(rng, scale):
    def model(lib, w, x, labels):
        def layer(name, x, stride=1):
            return lib.batch_norm(
                lib.conv(x, w[name], stride), w[f"batch {name} gain"], w[f"batch {name} shift"]
            )

        x = lib.relu(layer("stem", x))
        x = lib.relu(x + layer("b", lib.relu(layer("a", x))))
        x = lib.relu(layer("skip", x, 2) + layer("d", lib.relu(layer("c", x, 2))))
        return lib.cross_entropy(linear(lib, w, "head", lib.pool(x)), labels)

    channels = {"stem": (16, 3), "a": (16, 16), "b": (16, 16), "c": (32, 16), "d": (32, 32)}
    shapes = {name: (*pair, 3, 3) for name, pair in channels.items()} | {"skip": (32, 16, 1, 1)}
    shapes |= norms(**{f"batch {name}": shape[0] for name, shape in shapes.items()})
    count = max(round(32 * scale), 2)
    batch = [rng.standard_normal((count, 3, 32, 32)), rng.integers(0, 10, count)]
    return model, shapes | dense(head=(32, 10)), batch


@workload()
def embedding(rng, scale):
    def model(lib, w, users, items, ratings):
        return (((w["user table"][users] * w["item table"][items]).sum(1) - ratings) ** 2).mean()

    users, items, count = (round(n * scale) for n in (6000, 4000, 1024))
    batch = [
        rng.integers(0, users, count),
        rng.integers(0, items, count),
        rng.standard_normal(count),
    ]
    return model, {"user table": (users, 32), "item table": (items, 32)}, batch
