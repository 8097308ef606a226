"""`np.einsum`, composed from diagonals, sums and batched matmuls."""

import math
import string
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Value
from autograd_mini.core.tensor import array_of, as_tensor
from autograd_mini.core.views import take_view
from autograd_mini.ops.numpy_api.dispatch import implements, on_its_own
from autograd_mini.ops.numpy_api.shapes import laid_out

Labels = list[Any]  # one per axis: a letter, or a negative position within "..."


def labels_of(term: str, dotted: int) -> Labels:
    before, dots, after = term.partition("...")
    return [*before, *(range(-dotted, 0) if dots else ()), *after]


def parse(subscripts: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    dotted = [len(s) - len(t.replace("...", "")) for t, s in zip(terms, shapes, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in string.ascii_letters if left.count(c) == 1))
    return list(map(labels_of, terms, dotted)), labels_of(right, max(dotted))


def simplify(x: Value, labels: Labels, needed: Labels) -> tuple[Any, Labels]:
    """Take the diagonal of each repeated label, and sum over those that nothing else needs."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        x = np.diagonal(x, 0, first, second)
        labels = [*(a for i, a in enumerate(labels) if i not in (first, second)), repeated[0]]
    if unused := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        x = x.sum(axis=unused)
    return x, [label for label in labels if label in needed]


def grouped(x: Value, labels: Labels, *groups: Labels) -> Value:
    """`x` with one axis for each group of labels."""
    axes = [[labels.index(label) for label in group] for group in groups]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in axes]
    return x.transpose([axis for group in axes for axis in group]).reshape(sizes)


def spelled(labels: Labels) -> str:
    """The letters for a term that is given as a list."""
    return "".join("..." if n is Ellipsis else sorted(string.ascii_letters)[n] for n in labels)


@implements(np.einsum, as_is=True)
def einsum(subscripts: Any, *operands: Value, optimize: Any = False) -> Value:
    if not isinstance(subscripts, str):
        given = (subscripts, *operands)
        subscripts, operands = ",".join(map(spelled, given[1::2])), given[: len(given) - 1 : 2]
        subscripts += f"->{spelled(given[-1])}" if len(given) % 2 else ""
    tensors = [as_tensor(operand) for operand in operands]
    # On tiny operands, NumPy checks the subscripts and shows how its result lies in memory.
    tiny = [np.zeros_like(array_of(x), shape=[min(n, 2) for n in x.shape]) for x in tensors]
    try:
        model = np.einsum(subscripts, *tiny, optimize=optimize)
    except ValueError as error:
        shapes = [x.shape for x in tensors]
        raise ValueError(f"einsum {subscripts!r} cannot take shapes {shapes}: {error}") from None
    if len(tensors) == 1 and np.may_share_memory(model, tiny[0]):
        return take_view(tensors[0], partial(contracted, subscripts))
    result = contracted(subscripts, *tensors).astype(model.dtype, copy=False)
    return on_its_own(laid_out(result, np.asarray(model)), operands, "K")


def contracted(subscripts: str, *tensors: Value) -> Value:
    """Contract the operands from left to right."""
    shapes = [x.shape for x in tensors]
    terms, output = parse(subscripts, shapes)
    sizes: dict[Any, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for label, size in zip(term, shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise ValueError(f"einsum {subscripts!r} cannot take shapes {shapes}")

    result = None
    have: Labels = []
    for index, (x, labels) in enumerate(zip(tensors, terms, strict=True)):
        later = output + [label for term in terms[index + 1 :] for label in term]
        if x.shape != (full := tuple(sizes[label] for label in labels)):
            x = np.broadcast_to(x, full)
        x, labels = simplify(x, labels, later + have)
        if result is None:
            result, have = x, labels
            continue
        batch = [label for label in have if label in labels and label in later]
        inner = [label for label in have if label in labels and label not in later]
        rows = [label for label in have if label not in labels]
        columns = [label for label in labels if label not in have]
        product = grouped(result, have, batch, rows, inner) @ grouped(
            x, labels, batch, inner, columns
        )
        have = batch + rows + columns
        result = product.reshape([sizes[label] for label in have])
    return grouped(result, have, *([label] for label in output))
