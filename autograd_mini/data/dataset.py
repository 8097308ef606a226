"""A data set in memory."""

from dataclasses import dataclass, field

import numpy as np

from .arrays import Array, by_position, scaled
from .columns import Schema


@dataclass(frozen=True, eq=False)
class Split:
    """Images, or a table's rows, and one int64 label for each."""

    images: Array
    labels: Array

    def __post_init__(self) -> None:
        for name in ("images", "labels"):
            object.__setattr__(self, name, by_position(getattr(self, name)))
        if len(self.images) != len(self.labels):
            raise ValueError(f"got {len(self.labels)} labels for {len(self.images)} images")

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Split({len(self)} {self.images.dtype} images of shape {self.images.shape[1:]})"

    def hold_out(self, fraction: float, seed: int = 0) -> tuple["Split", "Split"]:
        """Divide at random into (rest, held), each in the old order and neither empty."""
        if not 0 < fraction < 1 or len(self) < 2:
            raise ValueError(f"cannot hold out a fraction of {fraction} from {len(self)} images")
        return self.divided(held_out(len(self), fraction, seed))

    def divided(self, held: Array) -> tuple["Split", "Split"]:
        images, labels = self.images, self.labels
        return Split(images[~held], labels[~held]), Split(images[held], labels[held])


def held_out(count: int, fraction: float, seed: int = 0, classes: Array | None = None) -> Array:
    """Which rows to hold out: some but not all, or with `classes` so of each class."""
    ranks = np.random.default_rng(seed).permutation(count)
    groups = np.zeros(count, int) if classes is None else classes
    sizes, order = np.bincount(groups), np.lexsort([ranks, groups])
    ranks[order] = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray(ranks < np.minimum(np.rint(fraction * sizes).clip(1), sizes - 1)[groups])


def held_out_note(held: Array, unlabelled: object, noun: str) -> str:
    reason = f"{unlabelled} has no test labels" if unlabelled else "There is no test data"
    return f"{reason}, so {held.sum():,} of the {len(held):,} {noun} are held out to test on."


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test data. `notes` are sentences on how they were chosen, for the user."""

    train: Split
    test: Split
    class_names: tuple[str, ...]
    notes: list[str] = field(default_factory=list)
    schema: Schema | None = None  # of a table
    are_pictures: bool = False

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(self.train.images.shape[1:])

    def overlap(self) -> int:
        """How many test images also occur in the training data, pixel for pixel."""
        train, test = self.train.images, self.test.images
        if train.dtype != test.dtype:
            train, test = scaled(train), scaled(test)
        keys = [image.tobytes() for image in test]
        shared = set(keys).intersection(image.tobytes() for image in train)
        return sum(key in shared for key in keys)
