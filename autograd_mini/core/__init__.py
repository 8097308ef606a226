"""The engine. It knows no particular op."""

from autograd_mini.core import tensor

__all__ = ["tensor"]  # first, since `views` and `backward` build on it
