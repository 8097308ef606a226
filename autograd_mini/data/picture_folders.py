"""Folders of pictures: a subfolder for each class, perhaps below `train` and `test`."""

import math
import re
from pathlib import Path

import numpy as np

from .arrays import Contents, Reading, in_natural_order, numbered
from .csv_text import tidy
from .files import check_size, entries, files_under, is_picture, progress_bars
from .pictures import read_picture, usual_shape
from .wording import counted, listed, sides

_PART = re.compile(r"(?i)(?:.*[\W_])?(train|test|val)(?:ing|id|idation)?(?:[\W_].*|set|data)?")


def picture_parts(folder: Path, one_class_will_do: bool) -> dict[str, Path]:
    """The folders that hold class folders, as "train", "test" and "val"; {} if there are none."""
    subfolders = _picture_folders(folder)
    parts = {}
    for subfolder in subfolders:
        # Among the classes of vehicles, "train" has pictures and no classes of its own.
        if (part := _PART.fullmatch(subfolder.name)) and (root := _class_root(subfolder)):
            parts[part[1].lower()] = root
    if parts:
        return parts
    if len(subfolders) == 1:
        below = picture_parts(subfolders[0], one_class_will_do)
        return below or ({"train": folder} if one_class_will_do else {})
    are_classes = not all(_PART.fullmatch(subfolder.name) for subfolder in subfolders)
    return {"train": folder} if are_classes else {}


def _class_root(folder: Path) -> Path | None:
    subfolders = _picture_folders(folder)
    if len(subfolders) == 1 and _picture_folders(subfolders[0]):  # an archive's wrapper
        return _class_root(subfolders[0])
    return folder if subfolders and sum(map(is_picture, entries(folder))) <= 1 else None


def _picture_folders(folder: Path) -> list[Path]:
    return [e for e in entries(folder) if e.is_dir() and any(map(is_picture, files_under(e)))]


def read_pictures(folder: Path, reading: Reading, labelled: bool) -> Contents:
    """All pictures below a folder. If `labelled`, those in its subfolders, which name classes."""
    files, skipped = list[Path](), list[Path]()
    for file in files_under(folder):
        is_wanted = is_picture(file) and not (labelled and file.parent == folder)
        (files if is_wanted else skipped).append(file)
    notes = []
    if skipped:
        names = listed((str(file.relative_to(folder)) for file in skipped), 3)
        notes.append(f"Skipped {counted(len(skipped), 'other file')} in {folder}: {names}.")
    shape = reading.shape or usual_shape(files[:: len(files) // 100 + 1], reading.image_size)
    if not reading.shape:
        size = f"{sides(shape[:2])} in {'colour' if len(shape) == 3 else 'grey'}"
        notes.append(f"The pictures are brought to {size}; --image-size sets the longer side.")
    check_size(folder, len(files) * math.prod(shape), f"its pictures of {sides(shape)} need")

    from rich.progress import MofNCompleteColumn

    images = np.empty((len(files), *shape), np.uint8)
    with progress_bars(MofNCompleteColumn()) as bars:
        for row, file in enumerate(bars.track(files, description="Reading pictures")):
            images[row] = read_picture(file, shape, reading.fill)
    contents = Contents(images, place=lambda row: str(files[row]), notes=tuple(notes), files=files)
    if not labelled:
        return contents
    words, codes = numbered(tidy(file.parts[len(folder.parts)]) for file in files)
    return contents.with_names(words, codes, in_natural_order(words))
