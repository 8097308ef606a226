"""`np.einsum`, composed from diagonals, sums and batched matmuls."""

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.core.dispatch import implements
from autograd_mini.core.tensor import as_tensor

Labels = list[Any]  # one per axis: a letter, or a negative position within "..."


def labels_of(term: str, dotted: int) -> Labels:
    before, dots, after = term.partition("...")
    return [*before, *(range(-dotted, 0) if dots else ()), *after]


def parse(subscripts: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    try:  # NumPy checks the subscripts, on operands of one element
        np.einsum(subscripts, *(np.zeros((1,) * len(shape)) for shape in shapes))
    except ValueError as error:
        raise ValueError(f"einsum {subscripts!r} cannot take shapes {shapes}: {error}") from None
    dotted = [len(s) - len(t.replace("...", "")) for t, s in zip(terms, shapes, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in string.ascii_letters if left.count(c) == 1))
    return list(map(labels_of, terms, dotted)), labels_of(right, max(dotted))


def simplify(x: Any, labels: Labels, needed: Labels) -> tuple[Any, Labels]:
    """Take the diagonal of each repeated label, and sum over those that nothing else needs."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        x = np.diagonal(x, 0, first, second)
        labels = [*(a for i, a in enumerate(labels) if i not in (first, second)), repeated[0]]
    if unused := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        x = x.sum(axis=unused)
    return x, [label for label in labels if label in needed]


def grouped(x: Any, labels: Labels, *groups: Labels) -> Any:
    """`x` with one axis for each group of labels."""
    axes = [[labels.index(label) for label in group] for group in groups]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in axes]
    return x.transpose([axis for group in axes for axis in group]).reshape(sizes)


@implements(np.einsum)
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    """Contract the operands from left to right."""
    if not isinstance(subscripts, str):
        raise TypeError("np.einsum on tensors takes its subscripts as a string")
    tensors: Sequence[Any] = [as_tensor(operand) for operand in operands]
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
