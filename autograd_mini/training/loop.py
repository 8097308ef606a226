"""Training a recipe from start to finish, or on from a checkpoint."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from autograd_mini import compiler
from autograd_mini.data import Dataset
from autograd_mini.disk import PathLike, write_atomically

from . import mpi, sources
from .folder import REPORT, SOURCE, WEIGHTS, Checkpoint, Folder, claimed, read_checkpoint
from .inputs import encoded_split
from .metrics import Evaluation, Scorer, loss_and_accuracy, probabilities
from .recipe import Model, Recipe, load_model
from .record import DataInfo, Epoch, Record, RunError, Settings, Source
from .run import Run
from .trainer import Diverged, Trainer, prefixed

CHECKPOINT_SECONDS = 0.5  # epochs that are shorter share a checkpoint


class Watcher:
    """Hears how a run goes. Override what you need."""

    def started(self, record: Record, steps_per_epoch: int) -> None:
        """Training begins, after the epochs that `record` holds already."""

    def stepped(self, step: int, loss: float) -> None:
        """That many steps of the current epoch are done, and the last one's batch had this loss."""

    def epoch_done(self, record: Record) -> None:
        """`record.epochs` has a new entry."""


def train(
    model: PathLike | Recipe,
    data: PathLike | Dataset | Source | None = None,
    *,
    test_data: PathLike | None = None,
    label_column: str | None = None,
    image_size: int | None = None,
    class_names: Sequence[str] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    eager: bool = False,
    threads: int | None = None,
    watcher: Watcher | None = None,
    **settings: Any,
) -> Run:
    """Train a model, given by name, by file or as a recipe. Only with `out` are files written.

    `settings` are `epochs`, `batch_size`, `lr`, `seed`, `validation` and `patience`. What is left
    out comes from the recipe, or on resuming from the run. Without `data` it is downloaded.
    """
    found = load_model(model)
    wanted = {name: value for name, value in settings.items() if value is not None}
    if resume and out is None:
        raise RunError("resuming needs the run's folder as `out`")
    if threads is not None and threads < 1:
        raise RunError(f"--threads takes a whole number from 1 up, not {threads}")
    folder = Path(out) if out is not None and mpi.rank() == 0 else None

    with claimed(folder, resume) if folder else contextlib.nullcontext():
        earlier = mpi.broadcast(read_checkpoint(folder) if folder else None)
        if earlier:
            _check_same_model(earlier.record, found, out)
            earlier.record.change_settings(wanted, scheduled=found.recipe.schedule is not None)
            data = earlier.record.data.source if data is None and test_data is None else data
        recipe = {"epochs": found.recipe.epochs, "batch_size": found.recipe.batch_size}
        chosen = earlier.record.settings if earlier else Settings(**recipe | wanted)

        source = sources.source_of(data, test_data, label_column, image_size)
        dataset, info = _load(data, source, found.recipe, earlier.record.data if earlier else None)
        if class_names is not None:
            info = sources.renamed(info, class_names)
        eager = eager or not compiler.is_available()
        record = Record(found.name, found.built_in, found.checksum, chosen, info, eager, not eager)
        if earlier:
            record = _continued(earlier.record, record)
            threads = threads or (record.threads if record.ranks == mpi.size() else None)

        with np.errstate(all="ignore"):  # a loss that is not finite gets its own error
            stretch = Stretch(found, record, dataset, folder, watcher, threads)
            return stretch.run(earlier.state if earlier else None)


def _check_same_model(record: Record, model: Model, out: PathLike | None) -> None:
    if record.model_checksum != model.checksum:
        remedy = f"; resume {Path(out or '', SOURCE)}" if not record.built_in else ""
        raise RunError(f"{out} began with another recipe than this {model.name}{remedy}")


def _load(
    given: object, source: Source, recipe: Recipe, earlier: DataInfo | None
) -> tuple[Dataset, DataInfo]:
    source = sources.downloaded(source, recipe, among_ranks=True)
    if isinstance(given, Dataset):
        dataset = sources.fit_for(recipe, given)
    else:
        dataset = sources.load(source, recipe, verbatim=bool(earlier and earlier.verbatim))
    if earlier and earlier.checksum != sources.checksum(dataset):
        raise RunError("this run began on other data, and can resume only on the same")
    info = replace(earlier, source=source) if earlier else sources.describe(dataset, source, recipe)
    if info.checksum != mpi.broadcast(info.checksum):
        raise RunError("this rank's data differs from rank 0's")
    return dataset, info


def _continued(old: Record, new: Record) -> Record:
    if new.eager and not old.eager and not old.finished:
        new.data.notes.append(
            f"It ran eagerly from epoch {len(old.epochs) + 1}, so it rounds otherwise."
        )
        old = replace(old, compiled=False)
    return replace(old, data=new.data, eager=old.eager or new.eager)


class Stretch:
    """One process's stretch of a run: its epochs, their measurements and their checkpoints."""

    def __init__(
        self,
        model: Model,
        record: Record,
        dataset: Dataset,
        folder: Path | None,
        watcher: Watcher | None,
        threads: int | None,
    ) -> None:
        from threadpoolctl import ThreadpoolController

        self.model, self.record, self.dataset, self.threads = model, record, dataset, threads
        self.folder = Folder(folder, model) if folder else None
        self.watcher = watcher if watcher and mpi.rank() == 0 else Watcher()
        self.blas = ThreadpoolController().select(user_api="blas")
        self.train, self.test = (
            encoded_split(record.data, s) for s in (dataset.train, dataset.test)
        )
        self.validation = None
        if fraction := record.settings.validation:
            self.train, self.validation = self.train.hold_out(fraction)
        self.test_scores: Any = None  # of the weights that are kept

    def run(self, state: dict[str, Any] | None) -> Run:
        record = self.record
        compile = None if record.eager else compiler.compile
        self.trainer = Trainer(self.model.recipe, record, self.train, compile)
        if state:
            self.trainer.restore(state)
        else:
            record.initial_gradient_norms = self._gradient_norms()
        with self._thread_limit():
            self.last_good = Checkpoint(record, state or self.trainer.state())
            if not record.finished:
                self._train()
            else:
                self._save()
            self.trainer.network.load_state_dict(self.last_good.weights)
            if self.test_scores is None:
                self.test_scores = Scorer(self.trainer.network)(self.test.images, among_ranks=True)

        record = self.last_good.record
        run = Run(self.model, record, self.trainer.network.eval(), None)
        if folder := self.folder:
            from .report import report

            if WEIGHTS in folder.stale:
                raise folder.failure(f"{WEIGHTS} is open in another program")
            answers = Evaluation(self.dataset.test, probabilities(self.test_scores))
            folder.write(REPORT, write_atomically, report(run, answers))
            run.folder, run.stale_files = folder.path, sorted(folder.stale)
        return run

    @contextlib.contextmanager
    def _thread_limit(self) -> Iterator[None]:
        """The bits depend on the number of threads, so the record keeps it."""
        before = compiler.get_num_threads()
        in_blas = [library["num_threads"] for library in self.blas.info()]
        threads = self.threads or (max(in_blas, default=1) if self.record.eager else before)
        self.record.threads, self.record.ranks = threads, mpi.size()
        compiler.set_num_threads(threads)
        try:
            with self.blas.limit(limits=threads):
                yield
        finally:
            compiler.set_num_threads(before)

    def _train(self) -> None:
        saved, saved_at = self.last_good, time.monotonic()
        self._save()
        self.watcher.started(self.record, len(self.trainer.batches))
        if not self.record.eager:
            with self.blas.limit(limits=1):  # see _gradient_norms
                self.trainer.warm_up(split for split in (self.test, self.validation) if split)
        try:
            while not self.last_good.record.finished:
                self.last_good = self._epoch(self.last_good)
                if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    self._save()
                    saved, saved_at = self.last_good, time.monotonic()
                self.watcher.epoch_done(self.last_good.record)
        except Diverged as error:
            done = len(self.last_good.record.epochs)
            path = self.folder and self.folder.path
            kept = f"{path} keeps the checkpoint of epoch {done}; " if path else ""
            raise Diverged(f"{error}; {kept}try a new run with a lower --lr") from None
        finally:
            if saved is not self.last_good or (self.folder and self.folder.stale):
                self._save()

    def _save(self) -> None:
        if self.folder:
            self.folder.save(self.last_good)

    def _epoch(self, before: Checkpoint) -> Checkpoint:
        trainer, recipe, number = self.trainer, self.model.recipe, len(before.record.epochs) + 1
        start, stepped = time.perf_counter(), self.watcher.stepped
        for step, loss in enumerate(trainer.epoch(number), 1):
            stepped(step, loss)

        test_scores = trainer.scorer(self.test.images, among_ranks=True)
        tested = loss_and_accuracy(recipe, test_scores, self.test.labels)
        epoch = Epoch(
            number, *trainer.means(), *tested, 0, trainer.optimizer.lr, self._gradient_norms()
        )
        if self.validation is not None:
            scores = trainer.scorer(self.validation.images, among_ranks=True)
            validated = loss_and_accuracy(recipe, scores, self.validation.labels)
            epoch.validation_loss, epoch.validation_accuracy = validated
        epoch.seconds = time.perf_counter() - start

        record = replace(before.record, epochs=[*before.record.epochs, epoch])
        record.compiled = bool(getattr(trainer.step, "is_compiled", False))
        state, weights = trainer.state(), before.weights
        if number == 1 or self.validation is None or _merit(epoch) > _merit(record.kept):
            record.kept_epoch, self.test_scores = number, test_scores
            weights = trainer.network.state_dict()
        if self.validation is not None:
            state |= prefixed("best", weights)
        return Checkpoint(record, state)

    def _gradient_norms(self) -> dict[str, float]:
        # BLAS's threads spin for a while after their work, which would slow the kernels.
        with self.blas.limit(limits=1):
            return self.trainer.gradient_norms()


def _merit(epoch: Epoch) -> tuple[float, float]:
    return epoch.validation_accuracy or 0, -(epoch.validation_loss or 0)
