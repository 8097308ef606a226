"""One row for each op, and for each function composed from ops.

    arrays, settings = data.draw(row.cases)
    row.function(*map(Tensor, arrays), **settings)      # one tensor, equal to
    row.reference(*arrays, **settings)

The float64 arrays are the differentiable inputs; the others are labels, indices and masks.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import autograd_mini as am
from autograd_mini.core.op import Op, Update
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.neural import convolution
from autograd_mini.ops.primitives import elementwise, indexing
from autograd_mini.testing import arrays, axes, broadcastable, shapes
from tests.ops import references


class Row(NamedTuple):
    name: str
    function: Callable[..., Any]
    cases: st.SearchStrategy  # of (arrays, settings)
    reference: Callable[..., Any]
    differentiable: bool = True  # False where the result has no graph
    value_sets_shape: bool = False  # it reads a tensor's numbers in Python

    @property
    def scales(self):
        """Whether it takes large arrays, and compiles for them."""
        return not self.value_sets_shape and self.name not in OF_FIXED_SHAPE


OF_FIXED_SHAPE = {"arrays from lists", "broadcast_to", "fold"}


ROWS: dict[str, Row] = {}


def row(name, cases, function, reference=None, **flags):
    """Without a reference, it is the same NumPy code run on arrays."""
    assert name not in ROWS
    ROWS[name] = Row(name, function, cases, reference or function, **flags)


def all_ops():
    """Every op that `import autograd_mini` defines."""
    layers = ("autograd_mini.ops.", "autograd_mini.nn.")
    tables = [vars(module) for name, module in sys.modules.items() if name.startswith(layers)]
    return {
        op for table in [REGISTRY, *tables] for op in table.values() if type(op) in (Op, Update)
    }


@functools.cache
def examples(name):
    """A few fixed cases of a row, for tests that are not driven by Hypothesis."""
    cases = []

    @hypothesis.settings(max_examples=4, derandomize=True, database=None)
    @hypothesis.given(ROWS[name].cases)
    def collect(case):
        cases.append(case)

    collect()
    return cases


def numpy_rows(names, cases, **flags):
    for name in names.split():
        row(name, cases, operator.attrgetter(name)(np), **flags)


def given(*inputs, **settings):
    """Cases from a strategy for each input, or a shape, and a list of choices for each setting."""
    inputs = [arrays(x, stream=n) if isinstance(x, tuple) else x for n, x in enumerate(inputs)]
    settings = {k: st.sampled_from(v) if isinstance(v, list) else v for k, v in settings.items()}
    return st.tuples(st.tuples(*inputs), st.fixed_dictionaries(settings))


def together(count=2, **options):
    return st.tuples(broadcastable(count, **options), st.just({}))


def one_axis(ndim):
    return st.integers(-ndim, ndim - 1)


def along(axis=one_axis, min_dims=1, **settings):
    return shapes(min_dims).flatmap(lambda shape: given(shape, axis=axis(len(shape)), **settings))


def pairs(*choices, **settings):
    return st.one_of([given(*choice, **settings) for choice in choices])


def integers(shape, low, high):
    return hnp.arrays(np.int64, shape, elements=st.integers(low, high), fill=st.nothing())


def masks(shape):
    return integers(shape, 0, 1).map(lambda bits: bits.astype(bool))


ANY, BOTH = given(arrays()), [False, True]
POSITIVE = arrays(low=0.25, high=3)
REDUCED = along(axes, 0, keepdims=BOTH)
MATRICES = st.sampled_from([(1, 1), (2, 2), (3, 3), (2, 2, 2)]).flatmap(arrays)
REGULAR = MATRICES.map(lambda a: a / 2 + np.diag([-4, 4, 4][: a.shape[-1]]))
DEFINITE = MATRICES.map(lambda a: a @ a.swapaxes(-1, -2) + np.eye(a.shape[-1]))

# Element by element
numpy_rows("negative positive square absolute fabs exp exp2 expm1 sin cos arctan sinh cosh", ANY)
numpy_rows("tanh arcsinh sign floor ceil trunc rint deg2rad radians rad2deg degrees copy real", ANY)
numpy_rows("sqrt cbrt reciprocal log log2 log10 log1p", given(POSITIVE))
numpy_rows("tan arcsin arccos arctanh", given(arrays(low=-0.9, high=0.9)))
numpy_rows("arccosh", given(arrays(low=1.1, high=4)))
numpy_rows("add subtract multiply maximum minimum logaddexp", together())
numpy_rows("divide power hypot arctan2 remainder floor_divide", together(low=0.5, high=2.5))
numpy_rows("clip", given((3, 3), arrays((3,), -1.5, 0.5), arrays((3, 1), -0.5, 1.5, stream=1)))
numpy_rows("round", given(arrays(), decimals=[0, 1]))
numpy_rows("where", given(masks((2, 3)), (3,), (2, 1)))
row("power of a number", given(arrays(), n=[0, 1, 2, 3]), lambda x, n: x**n)
row("numbers on the left", given(POSITIVE), lambda x: 2**x + 3 / x - (1 - 2 * x))
row("clip on one side", ANY, lambda x: np.clip(x, None, 1) * x.clip(min=-1))
row("astype", ANY, lambda x: x.astype(np.float32).astype(np.float64).astype(x.dtype))
row("chain", together(), elementwise.chain, np.multiply)

NO_GRAPH = {"differentiable": False}
numpy_rows("less less_equal greater greater_equal equal not_equal", together(), **NO_GRAPH)
numpy_rows("logical_and logical_or logical_xor", together(), **NO_GRAPH)
numpy_rows("logical_not isnan isinf isfinite", ANY, **NO_GRAPH)
WHOLE = integers((2, 3), 0, 9)
numpy_rows(
    "bitwise_and bitwise_or bitwise_xor left_shift right_shift", given(WHOLE, WHOLE), **NO_GRAPH
)
numpy_rows("invert", given(WHOLE), **NO_GRAPH)

# Reductions
numpy_rows("sum mean prod max min amax amin", REDUCED)
numpy_rows("var std", given((2, 3), axis=[None, 0, -1, (0, 1)], ddof=[0, 1], keepdims=BOTH))
numpy_rows("cumsum sort", along(lambda ndim: st.none() | one_axis(ndim)))
numpy_rows("argsort", along(lambda ndim: st.none() | one_axis(ndim), stable=[True]), **NO_GRAPH)
numpy_rows("any all", REDUCED, **NO_GRAPH)
numpy_rows("argmax argmin", along(lambda n: st.none() | one_axis(n), keepdims=BOTH), **NO_GRAPH)

numpy_rows("ptp nansum nanmean", REDUCED)
numpy_rows("cumprod median", along(lambda ndim: st.none() | one_axis(ndim)))
numpy_rows("add.reduce multiply.reduce maximum.reduce minimum.reduce", along() | given((2, 3)))
row("average", pairs([(2, 3), arrays((2, 3), 1, 2)], [(2, 3), arrays((2,), 1, 2)], axis=[0, -2]),
    lambda x, weights, axis: np.average(x, axis, weights) + np.average(x))  # fmt: skip
numpy_rows("trapezoid", pairs([(3, 2)], [(3, 2), (3,)], [(3, 2), (3, 2)], axis=[0]))
numpy_rows("polyval", given((3,), arrays()))

# Shapes
numpy_rows("matrix_transpose", given(MATRICES))
numpy_rows("append", given((2, 2), (1, 2), axis=[None, 0]))
row("unstack", along(), lambda x, axis: np.stack(np.unstack(x, axis=axis)[::-1]))
row("broadcast_arrays", together(), lambda a, b: np.stack(np.broadcast_arrays(a, b)))
numpy_rows("ravel squeeze atleast_1d atleast_2d", ANY)
numpy_rows("expand_dims", along())
numpy_rows("flip", along(axes))
numpy_rows("transpose", given((2, 1, 3), axes=[None, (1, 2, 0), (-1, 0, 1), (0, 2, 1)]))
numpy_rows("swapaxes", given((2, 1, 3), axis1=one_axis(3), axis2=one_axis(3)))
numpy_rows("moveaxis", given((2, 1, 3), source=one_axis(3), destination=one_axis(3)))
numpy_rows("reshape", given((2, 3), shape=[-1, (3, 2), (1, -1, 2)]))
numpy_rows("broadcast_to", pairs([()], [(3,)], [(2, 1)], shape=[(2, 3), (2, 2, 3)]))
numpy_rows("tile", given(arrays(shapes(0, 2, 2)), reps=[2, (2, 1), (1, 2, 2)]))
numpy_rows("full_like", given((2, 3), ()))
JOINED = given((2, 3), (2, 3), axis=[0, 1, -1])
row("stack", JOINED, lambda a, b, axis: np.stack([a, b, a], axis=axis))
row("concatenate", JOINED | given((2,), (1, 3), axis=[None]),
    lambda a, b, axis: np.concatenate([a, b, a], axis=axis))  # fmt: skip
for join in (np.hstack, np.vstack, np.column_stack):
    row(join.__name__, pairs([(3,), (3,)], [(2, 2), (2, 2)]), lambda *parts, join=join: join(parts))

# Indexing
row(
    "slice",
    shapes()
    .flatmap(lambda s: given(s, key=hnp.basic_indices(s, allow_newaxis=True)))
    .filter(lambda case: case[0][0][case[1]["key"]].size),
    lambda x, key: x[key],
)
row("gather", given((3, 2), integers((4,), -3, 2)), lambda x, i: x[i])
row("gather by two", given((2, 2, 3), integers((2, 1), -2, 1), integers((3,), -3, 2)),
    lambda x, i, j: x[i, :, j])  # fmt: skip
row("mask", given((2, 3), masks((2, 3)).filter(np.any)), lambda x, m: x[m], value_sets_shape=True)
row("check_range", given(WHOLE), lambda i: indexing.check_range(i, size=10, what="label"),
    lambda i: i, **NO_GRAPH)  # fmt: skip
numpy_rows("take", given((2, 3), integers((2, 2), -2, 1), axis=[None, 0, -1]))
numpy_rows("take_along_axis", given((2, 2), integers((2, 2), -2, 1), axis=[0, -1]))
numpy_rows("repeat", given((2, 2), repeats=[1, 2], axis=[None, 0, -1]))
numpy_rows("roll", given((2, 3), shift=[1, -2, (4, 1)], axis=[None, 0, -1, (0, 1)]))
numpy_rows("diff", given((3, 3), n=[1, 2], axis=[0, -1]))
for split, cuts in ((np.split, [2, [1, 3]]), (np.array_split, [3, [1]])):
    row(split.__name__, given((2, 4), cuts=cuts),
        lambda x, cuts, split=split: np.hstack(split(x, cuts, axis=-1)[::-1]))  # fmt: skip
WIDTHS = [1, (0, 2), ((1, 0), (0, 2))]
numpy_rows(
    "pad",
    given((2, 2), pad_width=WIDTHS, constant_values=[0, 1.5, (1, 2)])
    | given((2, 2), pad_width=WIDTHS, mode=["edge", "reflect", "symmetric", "wrap"]),
)
numpy_rows("diagonal trace", given((2, 3, 2), offset=[0, 1, -1], axis1=[0, -1], axis2=[1]))
numpy_rows("diag", given((2,), k=[0, 1, -1]))
row("diag of a matrix", given((2, 3), k=[0, 1, -1]), np.diag)
numpy_rows("tril triu", pairs([(3, 3)], [(2, 2, 3)], k=[0, 1, -1]))

# Writing


def write_row(name, cases, write, **flags):
    def written(x, *rest, **options):
        write(x := x.copy(), *rest, **options)
        return x

    row(name, cases, written, **flags)


def add_to(x, value, key):
    x[key] += value


KEYS = [1, np.s_[1:, ::-1], np.s_[:, [1, 1]], ([2, 2], [0, 0]), np.s_[[[0, 1], [1, 1]]]]
write_row("item assignment", given((3, 2), (2,), key=KEYS), lambda x, v, key: x.__setitem__(key, v))
write_row("+=", given((3, 2), (2,), key=KEYS), add_to)
write_row("assignment by indices", given((3, 2), integers((4,), -3, 2), (4, 2)), operator.setitem)
write_row("assignment by a mask", given((3, 2), masks((3, 2)), ()), operator.setitem)
write_row("add.at", given((3, 2), integers((4,), -3, 2), (4, 1)), np.add.at)
write_row("fill_diagonal", pairs([(3, 3), (2,)], [(5, 2), ()], wrap=BOTH), np.fill_diagonal)
write_row("copyto", given((2, 3), (3,), masks((2, 1))), lambda x, v, m: np.copyto(x, v, where=m))
write_row("put", given((2, 3), integers((3,), -6, 5), (2,)), np.put)
write_row("putmask", given((2, 3), masks((2, 3)), (4,)), np.putmask)
write_row("place", given((2, 3), masks((2, 3)), (2,)), np.place, value_sets_shape=True)
write_row("put_along_axis", given((2, 3), integers((2, 2), 0, 2), (2, 2), axis=[1]),
          np.put_along_axis)  # fmt: skip
write_row("out=", given((2, 3), (3,)), lambda x, y: np.multiply(x, y, out=x[::-1]))
row("arrays to fill", given((2, 3)), lambda x: x * np.ones_like(x) + np.zeros_like(x)
    + np.empty_like(x).size + np.full(3, x[0, 0], like=x))  # fmt: skip
row("arrays from lists", given((2,)), lambda x: np.array([x, [x[1], x[0]]], like=x)
    + np.asarray(x, like=x) + np.asanyarray(x, like=x))  # fmt: skip

# Linear algebra
PRODUCTS = [[(2, 3), (3, 2)], [(3,), (3,)], [(2, 3), (3,)], [(3,), (3, 2)], [(2, 2, 3), (3, 2)]]
PRODUCTS += [[(2, 3), (2, 3, 1)], [(2, 1, 1, 2), (2, 2, 2)], [(2,), (2, 2, 3)], [(2, 1, 3), (3,)]]
numpy_rows("matmul", pairs(*PRODUCTS))
numpy_rows("dot", pairs(*PRODUCTS, [(), (2,)]))
numpy_rows("inner", pairs([(3,), (3,)], [(2, 3), (1, 3)], [(), (2,)]))
numpy_rows("outer", pairs([(2,), (3,)], [(2, 2), ()]))
numpy_rows("tensordot", given((2, 3, 2), (2, 3), axes=[1, ([1, 0], [1, 0]), ([-1, 1], [0, 1])]))
EINSUMS = {
    "ij,jk->ik": [(2, 3), (3, 2)], "ij,kj": [(2, 3), (2, 3)], "ii": [(3, 3)],
    "...i,...i->...": [(2, 1, 2), (3, 2)], "i,j,j->": [(2,), (3,), (3,)], ",i": [(), (2,)],
    "bij,bjk->kbi": [(2, 1, 2), (2, 2, 2)], "ij,ij->j": [(1, 3), (2, 3)],
    "iij->ji": [(2, 2, 3)],
}  # fmt: skip
row(
    "einsum",
    st.one_of([given(*operands, spec=[spec]) for spec, operands in EINSUMS.items()]),
    lambda *operands, spec: np.einsum(spec, *operands),
)
numpy_rows("vdot cross subtract.outer", pairs([(3,), (3,)], [(2, 3), (2, 3)]))
numpy_rows("linalg.inv linalg.det", given(REGULAR))
numpy_rows("linalg.cholesky", given(DEFINITE, upper=BOTH))
numpy_rows(
    "linalg.solve",
    REGULAR.flatmap(lambda a: pairs([st.just(a), a.shape[-1:]], [st.just(a), (a.shape[-1], 2)])),
)
row("linalg.slogdet", given(REGULAR), lambda a: operator.mul(*np.linalg.slogdet(a)))
numpy_rows(
    "linalg.norm",
    given((2, 3), ord=[None, 1, 2, 3, np.inf, -np.inf], axis=[0, -1], keepdims=BOTH)
    | given((2, 3), ord=[None, "fro", 1, -1, np.inf], axis=[None, (1, 0)], keepdims=BOTH),
)

# Activations
row("sigmoid", ANY, am.sigmoid, lambda x: 1 / (1 + np.exp(-x)))
row("relu", ANY, am.relu, lambda x: x * (x > 0))
row("leaky_relu", ANY, lambda x: am.leaky_relu(x, 0.2), lambda x: np.maximum(x, 0.2 * x))
row("softplus", ANY, am.softplus, lambda x: np.log(1 + np.exp(x)))
row("gelu", given(arrays(low=-6, high=6)), am.gelu,
    lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2)  # fmt: skip
row("gelu by tanh", ANY, lambda x: am.gelu(x, "tanh"),
    lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))  # fmt: skip
row("softmax", along(), am.softmax, references.softmax)
row("log_softmax", along(), am.log_softmax, lambda x, axis: np.log(references.softmax(x, axis)))
row("logsumexp", REDUCED, am.logsumexp, lambda x, **over: np.log(np.sum(np.exp(x), **over)))

# Losses
REDUCTIONS = ["mean", "sum", "none"]
TARGETS = [[(2, 3), integers((2,), 0, 2)], [(2, 3), arrays((2, 3), 0, 1)]]
TARGETS += [[(3,), integers((), 0, 2)], [(2, 2, 3), integers((2, 3), 0, 1)]]
for kind, targets in {"": TARGETS[:1] + TARGETS[2:], " of soft targets": TARGETS[1:2]}.items():
    row(f"nll_loss{kind}", pairs(*targets, reduction=REDUCTIONS), am.nll_loss, references.nll_loss)
row("cross_entropy", pairs(*TARGETS, reduction=REDUCTIONS, label_smoothing=[0, 0.1]),
    am.cross_entropy, references.cross_entropy)  # fmt: skip
row("mse_loss", given((2, 2), (2, 2), reduction=REDUCTIONS), am.mse_loss,
    lambda x, y, reduction: references.reduce((x - y) ** 2, reduction))  # fmt: skip
row("binary_cross_entropy", given((2, 2), arrays((2, 2), 0, 1), reduction=REDUCTIONS),
    am.binary_cross_entropy_with_logits, references.binary_cross_entropy)  # fmt: skip
row("accuracy", given(*TARGETS[0]), am.accuracy, lambda x, y: np.mean(x.argmax(1) == y), **NO_GRAPH)

# Images, with more than 64 elements so that they are checked by projections
IMAGES, STRIDES = (2, 2, 5, 4), [1, 2, (2, 1)]
row(
    "conv2d",
    given(IMAGES, (2, 2, 2, 2), (2,), stride=STRIDES, padding=[0, 1, (0, 2)], dilation=[1, 2]),
    am.conv2d,
    references.conv2d,
)
POOLS = given(IMAGES, kernel_size=[2, (3, 2)], stride=[None, *STRIDES], padding=[0, 1])
row("max_pool2d", POOLS, am.max_pool2d, references.max_pool2d)
LAYOUT = {"size": (2, 2), "stride": (1, 1), "dilation": (1, 1)}
row("fold", given((1, 1, 1, 2, 2, 2)), lambda w: convolution.fold(w, shape=(1, 1, 2, 3), **LAYOUT),
    lambda w: sum(np.pad(w[:, :, 0, n], [(0, 0)] * 3 + [(n, 1 - n)]) for n in (0, 1)))  # fmt: skip
row("avg_pool2d", POOLS, am.avg_pool2d, references.avg_pool2d)
