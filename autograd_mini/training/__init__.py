"""Training classifiers of images and tables from recipes, and using the runs that come of it."""

from .loop import Watcher, train
from .recipe import Recipe
from .record import RunError
from .run import Run, open_run

__all__ = ["Recipe", "Run", "RunError", "Watcher", "open_run", "train"]
