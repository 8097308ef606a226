"""Per-example gradients, compiled, beside JAX's jit(vmap(grad)): python per_example.py"""

import argparse
import functools
import time

import racing  # isort: skip  # before NumPy
import numpy as np
from workloads import WORKLOADS, Workload

MODELS = {
    "mnist_relu": WORKLOADS["mnist_relu"],
    "cnn": Workload((400, 10), 64, 0, channels=(8, 16)),
}


def ours(model, compiled):
    import autograd_mini as am

    def loss(model, image, label):
        return am.cross_entropy(model(image[None]), label[None])

    each = am.no_grad()(am.vmap(am.grad(loss), in_axes=(None, 0, 0)))
    each = am.compile(each) if compiled else each
    return functools.partial(each, model), lambda grads: [g.numpy() for g in grads.values()]


def in_jax(model, work):
    import jax

    weights = [jax.numpy.asarray(weight.numpy()) for weight in model.parameters()]

    def loss(weights, x, label):
        pairs, x = list(zip(weights[::2], weights[1::2], strict=True)), x[None]
        for weight, bias in pairs[: len(work.channels)]:
            x = jax.nn.relu(jax.lax.conv(x, weight, (1, 1), "VALID") + bias[:, None, None])
            side = x.shape[2] // 2
            x = x[..., : 2 * side, : 2 * side].reshape(1, -1, side, 2, side, 2).max((3, 5))
        x = x.ravel()
        for weight, bias in pairs[len(work.channels) : -1]:
            x = jax.nn.relu(weight @ x + bias)
        return -jax.nn.log_softmax(pairs[-1][0] @ x + pairs[-1][1])[label]

    each = jax.jit(jax.vmap(jax.grad(loss), (None, 0, 0)))
    return lambda *batch: jax.block_until_ready(each(weights, *batch)), lambda grads: grads


def prepare(name, contender):
    import autograd_mini as am

    am.manual_seed(0)
    work, rng = MODELS[name], np.random.default_rng(0)
    model, shape = work.layers(am.nn), (1, 28, 28) if work.channels else (784,)
    step, read = (
        in_jax(model, work) if contender == "jax-jit" else ours(model, contender == "compiled")
    )
    batch = rng.random((work.batch, *shape), np.float32), rng.integers(0, 10, work.batch)
    norms = [[np.linalg.norm(np.asarray(g, float)) for g in read(step(*batch))] for _ in range(4)]

    def time_a_round():
        start = time.perf_counter()
        for _ in range(20):
            step(*batch)
        return (time.perf_counter() - start) / 20

    return time_a_round, norms[-1]


if __name__ == "__main__":
    parser, contenders = (
        argparse.ArgumentParser(description=__doc__),
        ["compiled", "eager", "jax-jit"],
    )
    racing.add_options(parser, contenders)
    options = parser.parse_args()
    print(f"| model | {' | '.join(contenders)} |\n|---|---:|---:|---:|")
    for name in MODELS:
        times, results, _ = racing.race(functools.partial(prepare, name), contenders, options)
        np.testing.assert_allclose(results["compiled"], results["jax-jit"], 1e-3)
        print(f"| {name} | {' | '.join(racing.cell(times, each) for each in contenders)} |")
