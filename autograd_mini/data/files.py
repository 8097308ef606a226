"""Opening a data file, telling its kind by content, and the one error that readers raise."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, cast

from autograd_mini.disk import PathLike

from .wording import printable

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

Kind = Literal["idx", "csv", "npz", "picture"]

MAX_BYTES = 4 * 2**30  # of one array; EMNIST's largest has 0.5 GiB
# The last three are not read. They count as pictures so that none is skipped as litter.
PICTURES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    *(".heic", ".heif", ".avif"),
)
_OTHER_FORMATS = {  # by how they start
    rb"(?i)\s*<(!doctype|html|head|body|\?xml|!--)": "a web page (HTML); download the raw file",
    rb"version https://git-lfs": "a Git LFS pointer, not data; run 'git lfs pull'",
    rb"(?i)(\s*+%.*+)*+\s*+@relation": "an ARFF file; download or save the data as CSV",
    rb"PAR1[\x00-\x1f]": "a Parquet file; save it as CSV, with pandas.read_parquet and to_csv",
    rb"(?s)PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0": (
        "a workbook of Excel's or the like; save its sheet as CSV"
    ),
    rb'\s*(\[\s*[\[{]|\{\s*")': "a JSON file; save the data as CSV",
    rb"\x89HDF|MATLAB \d|\x93NUMPY|\x80[\x02-\x05]": (
        "an HDF5, MATLAB, npy or pickle file; save it with np.savez(file, images=..., labels=...)"
    ),
    rb"(?s)7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|.{257}ustar *\x00": "an archive; unpack it",
}


class DataError(ValueError):
    """A data file cannot be used. The message is one line: the file, the place and the cause."""


def fault(path: PathLike, cause: str) -> DataError:
    return DataError(printable(f"{os.fspath(path)}: {cause}"))


def check_size(path: PathLike, size: int, subject: str) -> None:
    if size > MAX_BYTES:
        raise fault(path, f"{subject} {size:,} bytes, above the limit of {MAX_BYTES / 2**30:g} GiB")


@contextmanager
def opened(path: PathLike) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if they are gzip. Any failure to read becomes a DataError."""
    try:
        with open(path, "rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            _refuse_other_formats(path, stream.read(2**15))
            stream.seek(0)
            yield cast(BinaryIO, stream)
    except EOFError:
        raise fault(path, "is cut off: the gzip data ends early; fetch the file again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise fault(path, f"has damaged gzip data ({error}); fetch the file again") from None
    except UnicodeError:
        raise fault(path, "is not IDX, npz, a picture or text; save a CSV as UTF-8") from None
    except OSError as error:
        raise fault(path, f"cannot be read: {error.strerror or error}") from None


def _refuse_other_formats(path: PathLike, start: bytes) -> None:
    if not start:
        raise fault(path, "is empty")
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start.removeprefix(b"\xef\xbb\xbf")):
            raise fault(path, f"is {what}")


def kind_of(path: PathLike) -> Kind:
    with opened(path) as stream:
        start = stream.read(4)
    if is_picture(Path(path)) or start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return "picture"
    return "idx" if start.startswith(b"\0\0") else "npz" if start == b"PK\x03\x04" else "csv"


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in PICTURES


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without the litter that systems and tools leave in it."""
    try:
        found = sorted(folder.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise fault(folder, f"cannot be read: {error.strerror}") from None
    litter = (".", "__macosx", "thumbs.db", "desktop.ini", "@eadir", "lost+found")
    return [entry for entry in found if not entry.name.lower().startswith(litter)]


def files_under(folder: Path, depth: float = math.inf) -> Iterator[Path]:
    for entry in entries(folder):
        if not os.path.isdir(entry):
            yield entry
        elif folder.resolve().is_relative_to(entry.resolve()):
            continue  # a link that leads back up
        elif depth and os.access(entry, os.R_OK):
            yield from files_under(entry, depth - 1)


def progress_bars(count: "ProgressColumn") -> "Progress":
    """They show on a terminal only, and leave nothing behind."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), count)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
