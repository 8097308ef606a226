"""What a row of the op table is, and strategies for its cases.

    arrays, settings = data.draw(row.cases)
    row.function(*map(Tensor, arrays), **settings)      # one tensor, equal to
    row.reference(*arrays, **settings)

The float64 arrays are the differentiable inputs; the others are labels, indices and masks.
"""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from autograd_mini.core.op import Op, Update
from autograd_mini.core.operators import REGISTRY
from autograd_mini.testing import arrays, axes, broadcastable, shapes


class Row(NamedTuple):
    name: str
    function: Callable[..., Any]
    cases: st.SearchStrategy  # of (arrays, settings)
    reference: Callable[..., Any]
    differentiable: bool = True  # False where the result has no graph
    value_sets_shape: bool = False  # it reads a tensor's numbers in Python
    value_sets_form: bool = False  # so it does, but under vmap it takes the general case

    @property
    def scales(self):
        """Whether it takes large arrays, and compiles for them."""
        return (
            not (self.value_sets_shape or self.value_sets_form) and self.name not in OF_FIXED_SHAPE
        )


OF_FIXED_SHAPE = {
    "arrays from lists", "am.array", "broadcast_to", "fold", "bincount", "block",
    "linalg.tensorinv and tensorsolve", "linalg.lstsq with too few equations",
    "scipy.linalg.solve_triangular",
    # With a long axis, these overflow or grow with its square.
    "apply_along_axis", "cumulative_prod", "reductions with a mask", "vander", "diagflat", "nanvar",
    "nanstd", "scipy.stats.multivariate_normal.entropy", "scipy.linalg.expm", "weighted cov",
    "corrcoef", "cov of complex numbers", "corrcoef of complex numbers", "the rest of a basis",
}  # fmt: skip


ROWS: dict[str, Row] = {}


def row(name, cases, function, reference=None, **flags):
    """Without a reference, it is the same NumPy code run on arrays."""
    assert name not in ROWS
    ROWS[name] = Row(name, function, cases, reference or function, **flags)


def all_ops():
    """Every op that `import autograd_mini` defines."""
    layers = ("autograd_mini.ops.", "autograd_mini.nn.", "autograd_mini.scipy.")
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


def as_reals(result):
    """Several results, or complex ones, as one real array."""
    parts = result if isinstance(result, tuple | list) else [result]
    parts = [p for x in parts for p in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))]
    return np.concatenate(parts, axis=None)


def twisted(x):
    """A complex array, whose two parts both depend on `x`, and in no simple way."""
    return x + 0.4j * np.sin(3 * x + 0.77 + np.arange(x.size, dtype=x.dtype).reshape(x.shape))


def flat_rows(names, cases, prepare=lambda x: x, label="", **flags):
    """For functions with several or complex results. `prepare` changes each input of floats."""
    for name in names.split():

        def function(*inputs, f=operator.attrgetter(name)(np), **options):  # noqa: B008
            prepared = [prepare(x) if x.dtype.kind == "f" else x for x in inputs]
            return as_reals(f(*prepared, **options)).astype(inputs[0].dtype)

        row(name + label, cases, function, **flags)


def complex_rows(names, cases, **flags):
    flat_rows(names, cases, twisted, " of complex numbers", **flags)


NO_GRAPH = {"differentiable": False}
