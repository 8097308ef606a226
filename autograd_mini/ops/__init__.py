"""The ops by family, each with its derivative beside it. Importing them fills the registry."""

from autograd_mini.ops import composed, einsum, elementwise, indexing, linalg, reductions, shapes

__all__ = ["composed", "einsum", "elementwise", "indexing", "linalg", "reductions", "shapes"]
