"""A trained model, and what can be done with it."""

import contextlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from autograd_mini import nn
from autograd_mini.core.arrays import Array
from autograd_mini.data import DataError, Dataset, Split
from autograd_mini.data.arrays import Contents, Reading, as_pixels
from autograd_mini.data.loading import class_numbers, read_images
from autograd_mini.data.tables import read_rows
from autograd_mini.disk import PathLike
from autograd_mini.nn.weights import load

from . import sources
from .charts import Chart, charts_of, side_by_side
from .folder import METRICS, SOURCE, WEIGHTS
from .inputs import encoded, encoded_split
from .metrics import Evaluation, Scorer, build_network, draw_loss, probabilities
from .recipe import Model, Recipe, load_model, model_names
from .record import Record, RunError

if TYPE_CHECKING:
    from autograd_mini.viz.drawing import Drawing


@dataclass(eq=False)
class Run:
    """`network` has the weights of `record.kept_epoch`."""

    model: Model
    record: Record
    network: nn.Module
    folder: Path | None
    stale_files: list[str] = field(default_factory=list)  # another program had them open

    def __repr__(self) -> str:
        return f"Run({self.record.model}, test accuracy {self.record.kept.test_accuracy:.2%})"

    def read(self, file: PathLike, label_column: str | None = None) -> Array:
        """The images or rows in a file or a folder, read as the training data was."""
        return self.contents(file, label_column).images

    def contents(
        self, file: PathLike, label_column: str | None = None, labelled: bool = False
    ) -> Contents:
        """Like `read`, with notes on the reading, and if `labelled` with class numbers."""
        info = self.record.data
        if info.schema:
            return read_rows(file, info.schema, labelled, label_column)
        reading = Reading(label_column, tuple(info.image_shape), info.fill, verbatim=info.verbatim)
        found = read_images(Path(file), reading, labelled)
        if found.files and not info.are_pictures:  # down to the training data's scale
            found = found._replace(images=np.rint(found.images * (info.scale / 255)).astype("u1"))
        if not labelled:
            return found
        names = (info.label_names, info.class_names) if info.label_names else (info.class_names,)
        return found._replace(labels=class_numbers(found, file, *names))

    def predict(self, images: Array | PathLike) -> Array:
        """Each class's probability for each image or row of an array, a file or a folder."""
        info = self.record.data
        samples = self.read(images) if isinstance(images, str | os.PathLike) else images
        if not isinstance(samples, np.ndarray):
            raise RunError(f"predict takes an array or a path, not a {type(samples).__name__}")
        shape = tuple(info.image_shape)
        if samples.shape[1:] != shape or not len(samples):
            wanted = f"{info.noun}s of shape (N, {', '.join(map(str, shape))})"
            raise RunError(f"expected a batch of {wanted}, not {samples.shape}")
        if info.verbatim and samples.dtype != np.uint8:  # 0 to 255, or scaled already
            samples = as_pixels(samples, "the array").reshape(samples.shape)
        return probabilities(Scorer(self.network)(encoded(info, samples)))

    def evaluate(
        self, data: Split | PathLike | None = None, label_column: str | None = None
    ) -> Evaluation:
        """The answers for labelled images or rows; by default for the run's own test data."""
        if data is None:
            split, overlap = self._own_data().test, self.record.data.overlap
            return Evaluation(split, self.predict(split.images), overlap)
        if isinstance(data, Split):
            return Evaluation(data, self.predict(data.images), self._overlap(data))
        found = self.contents(data, label_column, labelled=True)
        if found.labels is None:
            raise RunError(f"{data} has no labels to check against; use `predict` for it")
        return replace(self.evaluate(Split(found.images, found.labels)), notes=found.notes)

    def charts(self) -> list[Chart]:
        kinds = {name: type(layer).__name__ for name, layer in self.network.named_modules() if name}
        return charts_of(self.record, kinds)

    def curves(self, format: str = "png") -> bytes:
        """A picture of loss, accuracy and gradient norms by epoch."""
        return side_by_side(self.charts(), format)

    def draw(self, split: Split) -> "Drawing":
        """The graph of the loss on some of these images or rows, with its gradients."""
        network = build_network(self.model.recipe, self.record.data)
        network.load_state_dict(self.network.state_dict())
        return draw_loss(self.model.recipe, network, encoded_split(self.record.data, split))

    def _own_data(self, download: bool = True) -> Dataset:
        recipe, info = self.model.recipe, self.record.data
        remedy = "give the test data with --data PATH"
        try:
            source = sources.downloaded(info.source, recipe) if download else info.source
            dataset = sources.load(source, recipe, info.verbatim)
        except DataError as error:
            raise RunError(f"{error}; {remedy}") from None
        if sources.checksum(dataset) != info.checksum:
            raise RunError(f"{source.path} has changed since the run; {remedy}")
        return dataset

    def _overlap(self, split: Split) -> int | None:
        with contextlib.suppress(RunError):
            return replace(self._own_data(download=False), test=split).overlap()
        return None


def open_run(folder: PathLike, recipe: Recipe | None = None, *, trust: bool = False) -> Run:
    """The run in `folder`. One trained from a recipe that is in no file needs that `recipe`.

    The folder's model.py is run only if this user has trained that very file, or with `trust`.
    """
    folder = Path(folder)
    if not (folder / METRICS).is_file():
        raise RunError(f"{folder} is no run folder: it has no {METRICS}")
    record = Record.from_json((folder / METRICS).read_bytes(), folder / METRICS)
    if not record.epochs:
        raise RunError(f"{folder} has finished no epoch yet; go on with `train --resume`")
    if recipe is not None:
        model = load_model(recipe)
    elif record.built_in and record.model in model_names():
        model = load_model(record.model)
    elif (folder / SOURCE).is_file():
        model = load_model(folder / SOURCE, trusted=trust)
    else:
        raise RunError(f"{folder} has no {SOURCE}; copy the file that declares its recipe there")
    network = build_network(model.recipe, record.data)
    load(network, folder / WEIGHTS)
    return Run(model, record, network.eval(), folder)
