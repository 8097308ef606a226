"""Rows for NumPy's elementwise functions, reductions, shapes, indexing and writes."""

import operator

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import autograd_mini as am
from autograd_mini.ops.primitives import elementwise, indexing
from autograd_mini.testing import arrays, axes, shapes
from tests.ops.rows import (
    ANY,
    BOTH,
    MATRICES,
    NO_GRAPH,
    POSITIVE,
    REDUCED,
    along,
    as_reals,
    complex_rows,
    flat_rows,
    given,
    integers,
    masks,
    numpy_rows,
    one_axis,
    pairs,
    row,
    together,
    twisted,
)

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

# More elementwise functions
numpy_rows("fmax fmin logaddexp2 copysign", together())
numpy_rows("fmod", together(low=0.5, high=2.5))
flat_rows("divmod float_power", together(low=0.5, high=2.5))
flat_rows("modf", ANY)
numpy_rows("heaviside", given((2, 3), (3,)))
numpy_rows("sinc fix around conjugate nan_to_num real_if_close angle imag", ANY)
row("select", given((2, 3), (3,)), lambda x, y: np.select([x > 1, x < y], [y, x * x], -1))
row("choose", given(integers((2, 3), 0, 1), (3,), (2, 1)), lambda i, *xs: np.choose(i, xs))
complex_rows("real imag conjugate angle absolute sign square sqrt reciprocal exp expm1", ANY)
complex_rows("log log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh", ANY)
complex_rows("arctanh nan_to_num", ANY)
complex_rows("multiply divide power subtract", together())
complex_rows("sum prod mean var std", given((2, 3), axis=[None, 0]))
row(
    "a real base to a complex power",
    together(low=-3, high=-1),
    lambda x, y: as_reals(x ** twisted(y)),
)


# Statistics
def holed(x):
    """With a NaN in each row, and in no column throughout."""
    return np.where(np.eye(*x.shape[-2:], dtype=bool), np.nan, x)


AXES = [None, 0, -1, (0, 1)]
flat_rows(
    "nanmax nanmin nanprod nanvar nanstd nanmedian", given((3, 4), axis=AXES, keepdims=BOTH), holed
)
flat_rows("nancumsum nancumprod", given((3, 4), axis=[None, 0, -1]), holed)
flat_rows("nanquantile nanpercentile", given((3, 4), q=[0.3, (0, 0.6, 1)], axis=AXES), holed)
METHODS = ["linear", "lower", "nearest", "midpoint", "hazen"]
flat_rows(
    "quantile percentile",
    given((3, 4), q=[0.3, (0, 0.6, 1)], axis=AXES, method=METHODS, keepdims=BOTH),
)
row("quantile by q", given((3, 4), arrays((2,), 0.05, 0.95, ties=False)), np.quantile)
numpy_rows("partition", given((3, 4), kth=[1, (0, 2)], axis=[None, 0, -1]))
numpy_rows("cumulative_sum cumulative_prod", given((2, 3), axis=[0, -1], include_initial=BOTH))
row(
    "reductions with a mask",
    given((2, 3), masks((2, 3))),
    lambda x, m: (
        np.sum(x, 0, where=m, initial=1)
        + np.max(x, 0, where=m, initial=0.3)
        + np.prod(x, 0, where=m)
        + np.mean(x, where=m | (x == x.max()))
    ),
)
flat_rows("cov", pairs([(2, 4)], [(4,), (4,)], bias=BOTH) | given((4, 2), rowvar=[False], ddof=[2]))
row(
    "weighted cov",
    given((2, 3), arrays((3,), 1, 2)),
    lambda x, w: np.cov(x, aweights=w, fweights=[1, 2, 1]).astype(x.dtype),
)
flat_rows("corrcoef", given(arrays((2, 4), ties=False)))
complex_rows("cov corrcoef", given(arrays((2, 4), ties=False)))
row("bincount", given((5,)), lambda w: np.bincount([0, 3, 3, 1, 0], w, 6).astype(w.dtype))
row("unique", given(arrays((2, 3), ties=False)), np.unique, value_sets_shape=True)

# Building arrays
numpy_rows("flipud fliplr", given((2, 3)))
numpy_rows("atleast_3d", ANY)
numpy_rows("rot90", given((2, 3, 2), k=[0, 1, 2, -1], axes=[(0, 1), (2, 0)]))
numpy_rows("rollaxis", given((2, 1, 3), axis=one_axis(3), start=[0, 2, -1]))
flat_rows("hsplit vsplit dsplit", given((2, 2, 2), indices_or_sections=[2, [1]]))
row("dstack", pairs([(3,), (3,)], [(2, 2), (2, 2)]), lambda *parts: np.dstack(parts))
row("block", given((2, 2), (2, 1), ()), lambda a, b, c: np.block([[a, b], [b.T, c]]))
row(
    "insert",
    given((2, 3), (), at=[1, [0, 2], slice(2)], axis=[None, 0, -1]),
    lambda x, v, at, axis: np.insert(x, at, v, axis),
)
numpy_rows("delete", given((3, 3), obj=[1, [0, 2], slice(2)], axis=[None, 0, -1]))
numpy_rows("resize", given((2, 3), new_shape=[4, (3, 3)]))
numpy_rows("diagflat", given((2, 2), k=[0, -1]))
row(
    "compress and extract",
    given((2, 3)),
    lambda x: np.compress([0, 1, 1], x, 1) + np.extract([1, 0, 1], x),
)
numpy_rows("lib.stride_tricks.sliding_window_view", given((3, 4), window_shape=[2], axis=[0, -1]))
row(
    "apply_along_axis",
    given((2, 3), axis=[0, 1]),
    lambda x, axis: np.apply_along_axis(np.cumprod, axis, x),
)
numpy_rows("linspace", pairs([(), ()], [(2,), ()], num=[1, 4], endpoint=BOTH, axis=[0, -1]))
flat_rows("logspace geomspace", given(arrays((), 1, 2), arrays((2,), 1, 2), num=[4], endpoint=BOTH))
flat_rows("meshgrid", given((2,), (3,), (2,), indexing=["xy", "ij"], sparse=BOTH))
flat_rows("vander", given((3,), N=[None, 4], increasing=BOTH))
row(
    "am.array",
    given((2,)),
    lambda x: am.array([[x[0], x[1] * 2], x]),
    lambda x: np.array([[x[0], x[1] * 2], x]),
)
