"""A network, its optimizer and the step that trains it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.tensor import Tensor, array_of, wrap
from autograd_mini.data import Split
from autograd_mini.ops.neural import random
from autograd_mini.ops.neural.losses import accuracy

from . import mpi
from .inputs import as_inputs
from .metrics import Scorer, batch_loss, build_network, gradient_norms
from .recipe import Recipe
from .record import Record, RunError


class Trainer:
    """Trains one epoch at a time. An epoch depends only on the state before it and its number."""

    def __init__(
        self, recipe: Recipe, record: Record, split: Split, compile: Callable[[Any], Any] | None
    ) -> None:
        self.recipe, self.settings, self.split = recipe, record.settings, split
        random.manual_seed(self.settings.seed)
        self.network = build_network(recipe, record.data)
        self.twin = build_network(recipe, record.data)  # for measurements that disturb
        self.optimizer = recipe.optimizer(self.network.parameters())
        self.scorer = Scorer(self.network, compile)
        self.batches = batch_slices(len(split), self.settings.batch_size)
        self.rate = self._learning_rates()
        self.loss_sum, self.right_sum = Tensor(0.0), Tensor(0.0)
        self.step: Any = compile(self._step()) if compile else self._step()

    def _learning_rates(self) -> Callable[[int], float] | None:
        """The schedule, scaled so that its peak is the rate that the user chose."""
        wanted, steps = self.settings.lr, len(self.batches) * self.settings.epochs
        if self.recipe.schedule is None:
            self.optimizer.lr = wanted or self.optimizer.lr
            return None
        rate = self.recipe.schedule(self.optimizer, steps).rate
        scale = wanted / max(map(rate, range(steps))) if wanted else 1.0
        return lambda step: scale * rate(step)

    def _step(self) -> Any:
        network, optimizer, parameters = self.network, self.optimizer, self.network.parameters()
        criterion, augment, clip = self.recipe.loss, self.recipe.augment, self.recipe.clip
        images, labels = wrap(self.split.images), wrap(self.split.labels)
        loss_sum, right_sum = self.loss_sum, self.right_sum

        @mpi.data_parallel(network)
        def backward(rows: Array) -> tuple[Tensor, Tensor]:
            inputs, targets = as_inputs(images[rows]), labels[rows]
            scores = network(inputs if augment is None else augment(inputs))
            loss = criterion(scores, targets)
            loss.backward()
            return loss, accuracy(scores, targets)

        def step(rows: Array) -> None:
            optimizer.zero_grad()
            loss, share_right = backward(rows)
            if clip is not None:
                clip(parameters)
            optimizer.step()
            with no_grad():
                loss_sum.assign(loss_sum + loss.astype(np.float64) * len(rows))
                right_sum.assign(right_sum + share_right.astype(np.float64) * len(rows))

        return step

    def state(self) -> dict[str, Tensor]:
        weights, moments = self.network.state_dict(), self.optimizer.state_dict()
        return prefixed("model", weights) | prefixed("optimizer", moments)

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(section("model", state))
        self.optimizer.load_state_dict(section("optimizer", state))

    def warm_up(self, to_score: Iterable[Split]) -> None:
        """Build the kernels. The recorded calls round unlike them, so their work is undone."""
        before = self.state()
        self.network.train()
        for size in sorted({batch.stop - batch.start for batch in self.batches}):
            for _ in range(2):
                self.step(np.arange(size))
        self.step.prepare()
        self.restore(before)
        for split in to_score:
            self.scorer.warm_up(split.images)

    def epoch(self, number: int) -> Iterator[float]:
        """Train epoch `number`, counted from 1, and yield each step's loss."""
        order = np.random.default_rng([self.settings.seed, number]).permutation(len(self.split))
        self._seed(number, mpi.rank())
        self.network.train()
        self.loss_sum.assign(0.0)
        self.right_sum.assign(0.0)
        earlier, before = (number - 1) * len(self.batches), 0.0
        for done, batch in enumerate(self.batches):
            if self.rate is not None:
                self.optimizer.lr = self.rate(earlier + done)
            self.step(order[batch])
            if not math.isfinite(total := self.loss_sum.item()):
                raise Diverged(f"the loss became {total} in epoch {number}, step {done + 1}")
            yield (total - before) / (batch.stop - batch.start)
            before = total
        for name, tensor in self.network.state_dict().items():
            if not np.isfinite(array_of(tensor)).all():
                raise Diverged(f"{name} became nan or inf in the last step of epoch {number}")

    def _seed(self, epoch: int, rank: int) -> None:
        seeds = np.random.SeedSequence([self.settings.seed, epoch, rank + 1])
        random.state.assign(seeds.generate_state(2))

    def means(self) -> tuple[float, float]:
        """Loss and accuracy over the last epoch's batches, as each was before its update."""
        count = len(self.split)
        return self.loss_sum.item() / count, round(self.right_sum.item()) / count

    def gradient_norms(self) -> dict[str, float]:
        """Each layer's, on the same few images each time."""
        self._seed(0, 0)
        self.twin.load_state_dict(self.network.state_dict())
        self.twin.zero_grad()
        batch_loss(self.recipe, self.twin, self.split).backward()
        return gradient_norms(self.twin)


class Diverged(RunError):
    """The numbers of a run have left the finite range."""


def batch_slices(count: int, size: int) -> list[slice]:
    """A lone last sample joins the batch before it, since batch norm needs two."""
    starts = list(range(0, count, size))
    if count % size == 1 and len(starts) > 1:
        starts.pop()
    return [slice(*ends) for ends in itertools.pairwise([*starts, count])]


def prefixed(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{key}": value for key, value in state.items()}


def section(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    start = prefix + "."
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}
