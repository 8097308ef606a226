"""The run folder: claiming one, and the checkpoint from which all else in it follows."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from autograd_mini.disk import write_atomically
from autograd_mini.nn.weights import read_tensors, write_tensors

from . import trust
from .recipe import Model
from .record import Record, RunError
from .trainer import section

CHECKPOINT, WEIGHTS = "checkpoint.safetensors", "model.safetensors"
METRICS, REPORT, SOURCE = "metrics.json", "report.html", "model.py"
RUN_FILES = (CHECKPOINT, WEIGHTS, METRICS, REPORT, SOURCE)
LOCK = ".lock"


class Checkpoint(NamedTuple):
    """A run between two epochs. `state` has the sections "model", "optimizer" and maybe "best"."""

    record: Record
    state: dict[str, Any]

    @property
    def weights(self) -> dict[str, Any]:
        return section("best", self.state) or section("model", self.state)


class Folder:
    """Writes a run's files, each replaced whole. `stale` names those that could not be replaced."""

    def __init__(self, path: Path, model: Model) -> None:
        self.path, self.source = path, None if model.built_in else model.source
        self.stale: set[str] = set()

    def save(self, checkpoint: Checkpoint) -> None:
        """The first file is all that resuming needs."""
        text = checkpoint.record.to_json()
        self.write(CHECKPOINT, write_tensors, checkpoint.state, {"record": text})
        if self.source:
            trust.remember(self.source)
            if not (self.path / SOURCE).exists():
                self.write(SOURCE, write_atomically, self.source)
        if checkpoint.record.epochs:
            self.write(WEIGHTS, write_tensors, checkpoint.weights)
        self.write(METRICS, write_atomically, text.encode())

    def write(self, name: str, writer: Callable[..., None], *content: Any) -> None:
        try:
            writer(self.path / name, *content)
            self.stale.discard(name)
        except OSError as error:
            # Windows replaces no file that another program has open. The next save tries again.
            is_open = isinstance(error, PermissionError) and os.access(self.path, os.W_OK)
            if not (is_open and (self.path / name).exists()):
                raise self.failure(error.strerror or str(error)) from None
            self.stale.add(name)

    def failure(self, cause: str) -> OSError:
        remedy = "when that is mended, go on with --resume"
        return OSError(f"cannot write to {self.path}: {cause}; {remedy}")


def read_checkpoint(folder: Path) -> Checkpoint | None:
    file = folder / CHECKPOINT
    if not file.exists():
        return None
    state, metadata = read_tensors(file)
    return Checkpoint(Record.from_json(metadata.get("record", ""), file), state)


def default_folder(name: str, resume: bool) -> Path:
    """The first free one of runs/NAME, runs/NAME-2, ...; to resume, the one before it."""
    latest = Path("runs", name)
    for number in itertools.count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        if not folder.exists():
            break
        latest = folder
    return latest if resume else folder


@contextlib.contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Hold `folder` for one run, unless that would write over another."""
    import filelock

    is_new = not folder.exists()
    if resume and is_new:
        raise RunError(f"there is no run to resume in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK)
    try:
        with contextlib.suppress(NotImplementedError):  # not every file system has locks
            lock.acquire(timeout=0)
    except filelock.Timeout:
        raise RunError(f"another process is training in {folder}") from None
    try:
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            _prepare(folder, resume)
            yield
    except Exception as error:
        if is_new and not isinstance(error, OSError) and set(os.listdir(folder)) <= {LOCK}:
            shutil.rmtree(folder, ignore_errors=True)  # the run never began
        raise


def _prepare(folder: Path, resume: bool) -> None:
    present = [name for name in RUN_FILES if (folder / name).exists()]
    if CHECKPOINT in present and not resume:
        raise RunError(f"{folder} holds a run; go on with --resume, or choose another --out")
    if present and CHECKPOINT not in present:
        raise RunError(f"{folder} holds {present[0]} but no checkpoint; choose another --out")
    for name in RUN_FILES:
        for leftover in folder.glob(f".{name}.*.partial"):  # from a kill during a write
            leftover.unlink()
