"""Each contender turns a workload into a function that trains on a list of index batches."""

import functools
import itertools

import numpy as np


def ours(work, compiled, at_once=False):
    import autograd_mini as am
    from autograd_mini import nn, optim

    samples, labels = map(am.Tensor, work.data())
    if samples.dtype == np.uint8 and not compiled:  # scaled once, as for PyTorch
        samples = samples.astype(work.dtype) / 255
    model = work.layers(nn, dtype=work.dtype)
    optimizer = optim.Adam(model.parameters())
    if work.optimizer == "sgd":
        optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9, dampening=0.9)
    pixels, dtype, clip = samples.dtype == np.uint8, work.dtype, work.clip

    def step(batch):
        optimizer.zero_grad()
        x = samples[batch].astype(dtype) / 255 if pixels else samples[batch]
        loss = am.cross_entropy(model(x), labels[batch])
        loss.backward()
        if clip:
            optim.clip_grad_value(model.parameters(), clip)
        optimizer.step()
        return loss

    step = am.compile(step) if compiled else step

    def train(batches):
        if at_once:  # our counterpart of `lax.scan`
            loss = am.for_each(step, batches)[-1]
        else:
            for batch in batches:
                loss = step(batch)
        assert not compiled or step.is_compiled
        return loss.item()

    train.step = step
    return train, len(labels)


def pytorch(work, mode):
    """`default` is eager as most people write it. The others take every option that helps."""
    import torch

    dtype, tuned = getattr(torch, work.dtype), mode != "default"
    torch.set_flush_denormal(tuned)
    samples, labels = map(torch.tensor, work.data())
    samples = samples.to(dtype) / 255 if samples.dtype == torch.uint8 else samples
    model = work.layers(torch.nn, dtype=dtype)
    if work.channels and tuned:
        model = model.to(memory_format=torch.channels_last)
    parameters, options = list(model.parameters()), {"fused": True} if tuned else {}
    optimizer = torch.optim.Adam(parameters, **options)
    if work.optimizer == "sgd":
        optimizer = torch.optim.SGD(parameters, lr=0.1, momentum=0.9, dampening=0.9, **options)

    def loss_of(batch):
        return torch.nn.functional.cross_entropy(
            model(samples.index_select(0, batch)), labels[batch]
        )

    loss_of = torch.compile(loss_of) if mode == "compile" else loss_of

    def train(batches):
        for batch in torch.from_numpy(batches):
            optimizer.zero_grad()
            loss = loss_of(batch)
            loss.backward()
            if work.clip:
                torch.nn.utils.clip_grad_value_(parameters, work.clip)
            optimizer.step()
        return loss.item()

    return train, len(labels)


def jax_contender(work, scan):
    """Data stays on the device as uint8, the state is donated, and nothing waits until the end."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", work.dtype == "float64")
    samples, labels = map(jnp.asarray, work.data())
    rng = np.random.default_rng(0)
    shapes = [(3, 3, *pair) for pair in itertools.pairwise((1, *work.channels))]
    shapes += itertools.pairwise(work.sizes)
    weights = [
        (rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[:-1])), np.zeros(shape[-1]))
        for shape in shapes
    ]
    weights = jax.tree.map(lambda array: jnp.asarray(array, work.dtype), weights)
    activation = getattr(jax.nn, work.activation)

    def loss_of(weights, x, y):
        x = x.astype(work.dtype) / 255 if x.dtype == np.uint8 else x
        x = x.reshape(-1, 28, 28, 1) if work.channels else x
        for weight, bias in weights[: len(work.channels)]:
            layout = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, weight, (1, 1), "VALID", dimension_numbers=layout)
            side = x.shape[1] // 2  # pooling by a reshape is faster than reduce_window
            x = jax.nn.relu(x + bias)[:, : 2 * side, : 2 * side]
            x = x.reshape(len(x), side, 2, side, 2, -1).max((2, 4))
        x = x.reshape(len(x), -1)
        for weight, bias in weights[len(work.channels) : -1]:
            x = activation(x @ weight + bias)
        log_probs = jax.nn.log_softmax(x @ weights[-1][0] + weights[-1][1])
        return -jnp.take_along_axis(log_probs, y[:, None], 1).mean()

    def step(samples, labels, state, batch):
        weights, mean, square, count = state
        loss, grads = jax.value_and_grad(loss_of)(weights, samples[batch], labels[batch])
        if work.clip:
            grads = jax.tree.map(lambda g: g.clip(-work.clip, work.clip), grads)
        mean, count = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads), count + 1
        if work.optimizer == "sgd":
            return (jax.tree.map(lambda w, m: w - 0.1 * m, weights, mean), mean, None, count), loss
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, grads)
        size = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        weights = jax.tree.map(
            lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), weights, mean, square
        )
        return (weights, mean, square, count), loss

    def epoch(samples, labels, state, batches):
        state, losses = jax.lax.scan(functools.partial(step, samples, labels), state, batches)
        return state, losses[-1]

    jitted = jax.jit(epoch if scan else step, donate_argnums=2)
    mean, square = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    state = weights, mean, square if work.optimizer == "adam" else None, jnp.zeros((), work.dtype)

    def train(batches):
        nonlocal state
        batches = batches.astype(np.int32)
        for batch in [batches] if scan else batches:
            state, loss = jitted(samples, labels, state, batch)
        return float(loss)

    return train, len(labels)


CONTENDERS = {
    "compiled": functools.partial(ours, compiled=True),
    "for-each": functools.partial(ours, compiled=True, at_once=True),
    "eager": functools.partial(ours, compiled=False),
    "torch-default": functools.partial(pytorch, mode="default"),
    "torch-fused": functools.partial(pytorch, mode="fused"),
    "torch-compile": functools.partial(pytorch, mode="compile"),
    "jax-jit": functools.partial(jax_contender, scan=False),
    "jax-scan": functools.partial(jax_contender, scan=True),
}
