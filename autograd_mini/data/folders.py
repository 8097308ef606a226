"""Finding a data set's files in a folder, under the names that they have in the wild."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .files import fault

_IDX_NAME = re.compile(
    r"(?P<prefix>.*?)(?P<part>train|t10k|test)?[-_.]?(?P<role>images|labels)"
    r"([-_.]idx\d?)?([-_.]?ubyte)?(\.gz)?",
    re.IGNORECASE | re.DOTALL,
)
_TEST_NAME = re.compile(r"(?<![a-z])(test|t10k)", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_DEPTH = 3  # as in data/MNIST/raw/


class _IdxName(NamedTuple):
    data_set: tuple[Path, str]  # its folder and its prefix
    part: str  # "train" or "test"
    role: str  # "images" or "labels"


class Found(NamedTuple):
    train: Path | None
    test: Path | None
    notes: list[str]


def find_files(folder: Path) -> Found:
    """The training file and the test file in a folder. IDX goes before npz, and npz before CSV."""
    files = list(_files_under(folder, _DEPTH))
    idx = _idx_files(files)
    archives = [file for file in files if file.suffix.lower() == ".npz"]
    tables = [file for file in files if file.name.lower().endswith(_TABLES)]
    images = {name: file for name, file in idx.items() if name.role == "images"}
    if images:
        form, passed_over = "IDX", archives + tables
        _only(folder, list({name.data_set: file for name, file in sorted(images.items())}.values()))
        by_part = {name.part: file for name, file in images.items()}
        train, test = by_part.get("train"), by_part.get("test")
    elif candidates := archives or tables:
        form, passed_over = ("npz", tables) if archives else ("CSV", [])
        tests = [file for file in candidates if _TEST_NAME.search(file.name)]
        others = [file for file in candidates if file not in tests]
        trains = [file for file in others if "train" in file.name.lower()]
        train, test = _only(folder, trains or others), _only(folder, tests)
    else:
        raise fault(folder, "holds no data: no train-images-idx3-ubyte, no .csv and no .npz file")
    notes = [f"Read the {form} data in {folder}, not {file.name}." for file in passed_over[:1]]
    return Found(train, test, notes)


def idx_beside(images: Path, role: str, part: str | None = None) -> Path | None:
    """Another file of the data set that an IDX images file belongs to."""
    name = _idx_name(images)
    if name is None or name.role != "images":
        return None
    wanted = _IdxName(name.data_set, part or name.part, role)
    return _idx_files(list(_files_under(name.data_set[0], 1))).get(wanted)


def _only(folder: Path, files: list[Path]) -> Path | None:
    if len(files) > 1:
        listed = ", ".join(str(file.relative_to(folder)) for file in files[:6])
        raise fault(folder, f"holds several data sets ({listed}); give one file to --data")
    return files[0] if files else None


def _idx_name(file: Path) -> _IdxName | None:
    if not (match := _IDX_NAME.fullmatch(file.name)):
        return None
    folder = file.parent
    if folder.name.lower() in ("train", "test") or "ubyte" in folder.name:  # a wrapper
        folder = folder.parent
    part = "test" if (match["part"] or file.parent.name).lower() in ("test", "t10k") else "train"
    return _IdxName((folder, match["prefix"].lower()), part, match["role"].lower())


def _idx_files(files: list[Path]) -> dict[_IdxName, Path]:
    # Of two copies side by side the later wins: the unpacked one, which is quicker to read.
    packed_first = sorted(files, key=lambda file: file.suffix != ".gz")
    return {name: file for file in packed_first if (name := _idx_name(file))}


def _files_under(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise fault(folder, f"cannot be read: {error.strerror}") from None
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if not os.path.isdir(entry):
            yield entry
        elif depth and os.access(entry, os.R_OK):
            yield from _files_under(entry, depth - 1)
