"""Derivatives in float64, with arrays in and out. Each gives its derivative's norm."""

import math

import numpy as np


class Ours:
    def __init__(self, compiled):
        import autograd_mini as am

        self.xp, self.array = np, np.asarray
        self.finish = am.compile if compiled else lambda f: f
        self.value_and_grad, self.jacobian, self.hessian = (
            am.value_and_grad,
            am.jacobian,
            am.hessian,
        )
        self.softplus = am.softplus

    def solve_lower(self, lower, b):

        from autograd_mini.scipy.linalg import solve_triangular

        return solve_triangular(lower, b, lower=True)

    def loop(self, body, state, inputs):
        for x in inputs:
            state = body(state, x)
        return state

    def add_at(self, size, index, values):
        out = np.zeros_like(values, shape=(size, *values.shape[1:]))
        np.add.at(out, index, values)
        return out


class PyTorch:
    def __init__(self):
        import torch

        self.xp, self.array, self.softplus = torch, torch.tensor, torch.nn.functional.softplus
        self.jacobian, self.hessian = torch.func.jacfwd, torch.func.hessian

    def finish(self, f):
        def call(x):
            result = f(self.xp.from_numpy(x))
            return (
                (result[0].item(), result[1].numpy()) if type(result) is tuple else result.numpy()
            )

        return call

    def value_and_grad(self, f):
        def both(x):
            value = f(x.requires_grad_())
            return value, self.xp.autograd.grad(value, x)[0]

        return both

    def solve_lower(self, lower, b):
        return self.xp.linalg.solve_triangular(lower, b[:, None], upper=False)[:, 0]

    loop = Ours.loop

    def add_at(self, size, index, values):
        return values.new_zeros(size, *values.shape[1:]).index_add(0, index, values)


class Jax:
    def __init__(self):
        import jax

        jax.config.update("jax_enable_x64", True)
        self.jax, self.xp, self.array = jax, jax.numpy, jax.numpy.asarray
        self.value_and_grad, self.jacobian, self.hessian = (
            jax.value_and_grad,
            jax.jacfwd,
            jax.hessian,
        )
        self.softplus = jax.nn.softplus

    def finish(self, f):
        f = self.jax.jit(f)

        def call(x):
            result = f(x)
            return (
                (float(result[0]), np.asarray(result[1]))
                if type(result) is tuple
                else np.asarray(result)
            )

        return call

    def solve_lower(self, lower, b):
        return self.jax.scipy.linalg.solve_triangular(lower, b, lower=True)

    def loop(self, body, state, inputs):
        return self.jax.lax.scan(lambda state, x: (body(state, x), None), state, inputs)[0]

    def add_at(self, size, index, values):
        return self.jax.ops.segment_sum(values, index, size)


WORKLOADS, OTHERS = {}, {}


def workload(table, transform="value_and_grad"):
    """From a function that gives a function to differentiate, and its argument."""

    def register(describe):
        def case(contender, scale):
            if contender == "torch-compile":
                return None
            peers = {"torch-eager": PyTorch, "jax-jit": Jax}
            lib = peers[contender]() if contender in peers else Ours(contender == "compiled")
            f, x = describe(lib, np.random.default_rng(0), scale)
            step = lib.finish(getattr(lib, transform)(f))
            return step, [x], lambda out: np.linalg.norm(out[1] if type(out) is tuple else out)

        table[describe.__name__] = case
        return describe

    return register


def regression(lib, rng, rows, columns):
    x, y = lib.array(rng.standard_normal((rows, columns))), lib.array(rng.choice([-1.0, 1.0], rows))
    return lambda w: lib.softplus(-y * (x @ w)).mean() + 0.01 * (w @ w), rng.standard_normal(
        columns
    ) / 4


@workload(WORKLOADS)
def logistic(lib, rng, scale):
    return regression(lib, rng, round(1000 * scale), 20)


@workload(WORKLOADS)
def rosenbrock(lib, rng, scale):
    def f(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    return f, rng.standard_normal(round(1000 * scale))


@workload(WORKLOADS)
def atoms(lib, rng, scale):
    count = round(150 * math.sqrt(scale))
    apart = lib.array(1e6 * np.eye(count))  # so that an atom does not feel itself

    def energy(x):
        inverse = 1 / (((x[:, None] - x[None]) ** 2).sum(-1) + apart) ** 3
        return 2 * (inverse**2 - inverse).sum()

    return energy, 1.1 * np.indices((8, 8, 8)).reshape(3, -1).T[:count] + 0.05 * rng.random(
        (count, 3)
    )


@workload(WORKLOADS)
def gp(lib, rng, scale):
    count, xp = round(200 * scale ** (1 / 3)), lib.xp
    x = np.sort(rng.uniform(0, 10, count))
    y, gaps, eye = map(
        lib.array, (np.sin(x) + 0.1 * rng.standard_normal(count), x[:, None] - x, np.eye(count))
    )

    def evidence(settings):
        size, reach, noise = xp.exp(settings)
        lower = xp.linalg.cholesky(size * xp.exp(-0.5 * (gaps / reach) ** 2) + noise * eye)
        return 0.5 * (lib.solve_lower(lower, y) ** 2).sum() + xp.log(xp.diagonal(lower)).sum()

    return evidence, np.array([0.0, 0.0, -3.0])


@workload(WORKLOADS)
def ode(lib, rng, scale):
    steps = round(100 * scale)
    seen, start, h = lib.array(rng.uniform(0.5, 2, (steps, 2))), lib.array(np.ones(2)), 5 / steps

    def misfit(p):
        def slope(y):
            return lib.xp.stack(
                [p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]]
            )

        def advance(state, target):
            y, total = state
            a = slope(y)
            b = slope(y + h / 2 * a)
            c = slope(y + h / 2 * b)
            y = y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
            return y, total + ((y - target) ** 2).sum()

        return lib.loop(advance, (start, 0.0), seen)[1]

    return misfit, np.array([1.5, 1.0, 1.0, 3.0])


@workload(WORKLOADS, "jacobian")
def jacobian(lib, rng, scale):
    count, xp = round(1000 * scale), lib.xp
    t, y = lib.array(np.linspace(0, 10, count)), lib.array(rng.standard_normal(count))
    return lambda p: p[0] * xp.exp(-p[1] * t) * xp.sin(p[2] * t + p[3]) + p[4] - y, np.linspace(
        0.3, 2, 5
    )


@workload(WORKLOADS, "hessian")
def hessian(lib, rng, scale):
    return regression(lib, rng, round(1000 * scale), 50)


@workload(OTHERS)
def kalman(lib, rng, scale):
    seen, xp, eye = (
        lib.array(rng.standard_normal((round(100 * scale), 2))),
        lib.xp,
        lib.array(np.eye(4)),
    )
    look, start = lib.array(np.eye(2, 4)), lib.array(np.zeros(4))

    def surprise(move):
        def advance(state, y):
            mean, spread, total = state
            mean, spread = move @ mean, move @ spread @ move.T + 0.1 * eye
            miss, doubt = y - look @ mean, look @ spread @ look.T + eye[:2, :2]
            gain = xp.linalg.solve(doubt, look @ spread).T
            total = total + miss @ xp.linalg.inv(doubt) @ miss
            return mean + gain @ miss, spread - gain @ look @ spread, total

        return lib.loop(advance, (start, eye, 0.0), seen)[2]

    return surprise, 0.9 * np.eye(4) + 0.1 * np.eye(4, k=2)


@workload(OTHERS)
def messages(lib, rng, scale):
    nodes, edges = round(1000 * scale), round(8000 * scale)
    source, target = (lib.array(rng.integers(0, nodes, edges)) for _ in range(2))
    features = lib.array(rng.standard_normal((nodes, 16)))

    def loss(weights):
        x = features
        for weight in weights:
            x = lib.xp.tanh(x + lib.add_at(nodes, target, (x @ weight)[source]) / 8)
        return (x**2).mean()

    return loss, rng.standard_normal((2, 16, 16)) / 4


@workload(OTHERS)
def pendulums(lib, rng, scale):
    pushes = lib.array(rng.standard_normal(200))

    def swing(angles):
        def advance(state, push):
            speed = state[1] + 0.05 * (push * lib.xp.cos(state[0]) - lib.xp.sin(state[0]))
            return state[0] + 0.05 * speed, speed

        return (lib.loop(advance, (angles, 0 * angles), pushes)[0] ** 2).sum()

    return swing, rng.standard_normal(round(64 * scale))


@workload(OTHERS)
def paths(lib, rng, scale):
    shocks, xp = lib.array(rng.standard_normal((round(1000 * scale), 50))), lib.xp

    def price(p):
        prices = xp.exp(xp.cumsum((p[0] - p[1] ** 2 / 2) / 50 + p[1] * shocks / math.sqrt(50), 1))
        return lib.softplus(20 * (prices.mean(1) - p[2])).mean()

    return price, np.array([0.05, 0.2, 1.0])
