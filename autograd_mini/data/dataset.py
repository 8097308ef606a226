"""A data set in memory."""

from dataclasses import dataclass, field

import numpy as np

from .arrays import Array, scaled


@dataclass(frozen=True, eq=False)
class Split:
    """Images, and one int64 label for each."""

    images: Array
    labels: Array

    def __post_init__(self) -> None:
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
        count = min(max(round(fraction * len(self)), 1), len(self) - 1)
        held = np.random.default_rng(seed).permutation(len(self)) < count
        rest = ~held
        return (
            Split(self.images[rest], self.labels[rest]),
            Split(self.images[held], self.labels[held]),
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test data. `notes` are sentences on how they were chosen, for the user."""

    train: Split
    test: Split
    class_names: tuple[str, ...]
    notes: list[str] = field(default_factory=list)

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
