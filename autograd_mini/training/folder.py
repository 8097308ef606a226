"""The run folder: claiming one, and the checkpoint from which all else in it follows."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from autograd_mini.disk import write_atomically
from autograd_mini.nn.weights import read_tensors, write_tensors

from .recipe import Model
from .record import Record, RunError
from .trainer import section

CHECKPOINT, WEIGHTS = "checkpoint.safetensors", "model.safetensors"
METRICS, REPORT, SOURCE = "metrics.json", "report.html", "model.py"
RUN_FILES = (CHECKPOINT, WEIGHTS, METRICS, REPORT, SOURCE)


class Checkpoint(NamedTuple):
    """A run between two epochs. `state` has the sections "model", "optimizer" and maybe "best"."""

    record: Record
    state: dict[str, Any]

    @property
    def weights(self) -> dict[str, Any]:
        return section("best", self.state) or section("model", self.state)

    def save(self, folder: Path, model: Model) -> None:
        """Each file is replaced whole. The first is all that resuming needs."""
        text = self.record.to_json()
        try:
            write_tensors(folder / CHECKPOINT, self.state, {"record": text})
            if model.source and not model.built_in and not (folder / SOURCE).exists():
                write_atomically(folder / SOURCE, model.source)
            if self.record.epochs:
                write_tensors(folder / WEIGHTS, self.weights)
            write_atomically(folder / METRICS, text.encode())
        except OSError as error:
            cause = f"cannot write to {folder}: {error.strerror or error}"
            raise OSError(f"{cause}; when that is mended, go on with --resume") from None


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
    is_new = not folder.exists()
    if resume and is_new:
        raise RunError(f"there is no run to resume in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        present = [name for name in RUN_FILES if (folder / name).exists()]
        if CHECKPOINT in present and not resume:
            raise RunError(f"{folder} holds a run; go on with --resume, or choose another --out")
        if present and CHECKPOINT not in present:
            raise RunError(f"{folder} holds {present[0]} but no checkpoint; choose another --out")
        for name in RUN_FILES:
            for leftover in folder.glob(f".{name}.*.partial"):  # from a kill during a write
                leftover.unlink()
        try:
            yield
        except Exception as error:
            if is_new and not isinstance(error, OSError) and not any(folder.iterdir()):
                folder.rmdir()  # the run never began
            raise


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """A lock that ends with its process, however that ends. Not every file system has them."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RunError(f"another process is training in {folder}") from None
            except OSError:
                pass
        yield
