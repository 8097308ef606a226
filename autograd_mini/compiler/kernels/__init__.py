"""What generated kernels are written in. Only this package imports Numba."""

from typing import Any

from autograd_mini.compiler.kernels import arithmetic, memory, transcendental, vectors

__all__ = ["arithmetic", "memory", "transcendental", "vocabulary"]


def vocabulary() -> dict[str, Any]:
    """The globals of a generated kernel."""
    return {**vectors.VOCABULARY, "__name__": "autograd_mini_kernel"}
