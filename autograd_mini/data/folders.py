"""Finding a data set's files in a folder, under the names that they have in the wild."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .files import entries, fault, files_under, is_picture, kind_of
from .picture_folders import picture_parts
from .wording import listed

_PAIRED_NAME = re.compile(
    r"(?P<prefix>.*?)(?P<part>train|t10k|test)?[-_.]?(?P<role>images|imgs|labels)"
    r"((?P<npz>\.npz)|([-_.]idx\d?)?([-_.]?ubyte)?(\.gz)?)",
    re.IGNORECASE | re.DOTALL,
)
_TEST_NAME = re.compile(r"(?<![a-z])(test|t10k)", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_DEPTH = 3  # as in data/MNIST/raw/


class _PairedName(NamedTuple):
    """Of a file that holds only images or only labels, as IDX files do and some npz files."""

    data_set: tuple[Path, str, bool]  # its folder, its prefix, and whether it is npz
    part: str  # "train" or "test"
    role: str  # "images" or "labels"


class Found(NamedTuple):
    """Files, or folders of pictures."""

    train: Path | None
    test: Path | None
    notes: list[str]


def find_images(folder: Path, labelled: bool = True) -> Found:
    """The training and test data in a folder. IDX goes before npz, and npz before the rest."""
    files = list(files_under(folder, _DEPTH))
    paired = sorted(_paired_files(files).items())
    idx = {name: file for name, file in paired if name.role == "images" and not name.data_set[2]}
    labels = {file for name, file in paired if name.role == "labels"}
    archives = [file for file in files if file.suffix.lower() == ".npz" and file not in labels]
    tables = _tables(files)
    if idx:
        _only(folder, list({name.data_set: file for name, file in idx.items()}.values()))
        by_part = {name.part: file for name, file in idx.items()}
        notes = _passed_over("IDX data", folder, archives + tables)
        return Found(by_part.get("train"), by_part.get("test"), notes)
    if archives:
        return _by_name(folder, archives, _passed_over("npz data", folder, tables))
    if not any("train" in table.name.lower() or _TEST_NAME.search(table.name) for table in tables):
        notes = _passed_over("pictures", folder, tables)
        if not labelled and sum(map(is_picture, files_under(folder))) > len(tables):
            return Found(None, folder, notes)
        if parts := picture_parts(folder, one_class_will_do=not tables):
            train, test = parts.get("train"), parts.get("test") or parts.get("val")
            if "test" in parts and "val" in parts:
                notes.append(f"{parts['val']} is not used; --validation holds out training images.")
            return Found(train, test, notes)
    if not tables and any(map(is_picture, files)):
        raise fault(folder, "has pictures but no classes; put them in a subfolder for each class")
    return _by_name(folder, tables or _no_data(folder, "pictures, IDX, CSV or npz files"), [])


def find_tables(path: Path) -> Found:
    if not os.path.isdir(path):
        return Found(path, None, [])
    tables = _tables(list(files_under(path, _DEPTH)))
    wanted = "CSV files; for images, take a model such as fashion_cnn"
    return _by_name(path, tables or _no_data(path, wanted), [])


def file_beside(images: Path, role: str, part: str | None = None) -> Path | None:
    """Another file of the data set that a file of images belongs to."""
    name = _paired_name(images)
    if name is None or name.role != "images":
        return None
    wanted = _PairedName(name.data_set, part or name.part, role)
    return _paired_files(list(files_under(name.data_set[0], 1))).get(wanted)


def images_file_for(file: Path) -> Path:
    """The file itself, unless it holds the labels for images that lie beside it."""
    name = _paired_name(file)
    if name is None or name.role != "labels" or not file.exists():
        return file
    beside = _paired_files(list(files_under(name.data_set[0], 1)))
    return beside.get(name._replace(role="images"), file)


def _tables(files: list[Path]) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(_TABLES)]


def _no_data(folder: Path, wanted: str) -> list[Path]:
    found = entries(folder)
    for file in filter(os.path.isfile, found[:20]):
        if file.stat().st_size:
            kind_of(file)  # names another format, if it is one
    holds = f"; it has {listed((entry.name for entry in found), 3)}" * bool(found)
    raise fault(folder, f"holds no data: no {wanted}{holds}")


def _passed_over(form: str, folder: Path, files: list[Path]) -> list[str]:
    return [f"Read the {form} in {folder}, not {file.name}." for file in files[:1]]


def _by_name(folder: Path, files: list[Path], notes: list[str]) -> Found:
    tests = [file for file in files if _TEST_NAME.search(file.name)]
    others = [file for file in files if file not in tests]
    trains = [file for file in others if "train" in file.name.lower()]
    return Found(_only(folder, trains or others), _only(folder, tests), notes)


def _only(folder: Path, files: list[Path]) -> Path | None:
    if len(files) > 1:
        names = listed(str(file.relative_to(folder)) for file in files)
        raise fault(folder, f"holds several data sets ({names}); give one file to --data")
    return files[0] if files else None


def _paired_name(file: Path) -> _PairedName | None:
    if not (match := _PAIRED_NAME.fullmatch(file.name)):
        return None
    folder = file.parent
    if folder.name.lower() in ("train", "test") or "ubyte" in folder.name:  # a wrapper
        folder = folder.parent
    part = "test" if (match["part"] or file.parent.name).lower() in ("test", "t10k") else "train"
    role = "labels" if match["role"].lower() == "labels" else "images"
    return _PairedName((folder, match["prefix"].lower(), bool(match["npz"])), part, role)


def _paired_files(files: list[Path]) -> dict[_PairedName, Path]:
    # Of two copies side by side the later wins: the unpacked one, which is quicker to read.
    packed_first = sorted(files, key=lambda file: file.suffix != ".gz")
    return {name: file for file in packed_first if (name := _paired_name(file))}
