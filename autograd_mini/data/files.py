"""Opening a data file, telling its kind by content, and the one error that readers raise."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Literal, cast

FilePath = str | os.PathLike[str]
Kind = Literal["idx", "csv", "npz", "picture"]

MAX_BYTES = 4 * 2**30  # of one array; EMNIST's largest has 0.5 GiB


class DataError(ValueError):
    """A data file cannot be used. The message is one line: the file, the place and the cause."""


def fault(path: FilePath, cause: str) -> DataError:
    message = f"{os.fspath(path)}: {cause}"
    # File names and quoted cells may hold line breaks or terminal escapes.
    return DataError("".join(c if c.isprintable() else repr(c)[1:-1] for c in message))


def check_size(path: FilePath, size: int, subject: str) -> None:
    if size > MAX_BYTES:
        raise fault(path, f"{subject} {size:,} bytes, above the limit of {MAX_BYTES / 2**30:g} GiB")


@contextmanager
def opened(path: FilePath) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if they are gzip. Any failure to read becomes a DataError."""
    try:
        with open(path, "rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            _refuse_non_data(path, stream.peek(64))
            yield cast(BinaryIO, stream)
    except EOFError:
        raise fault(path, "is cut off: the gzip data ends early; fetch the file again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise fault(path, f"has damaged gzip data ({error}); fetch the file again") from None
    except UnicodeDecodeError:
        raise fault(path, "is not IDX, npz, PNG, JPEG or a CSV saved as UTF-8") from None
    except OSError as error:
        raise fault(path, f"cannot be read: {error.strerror or error}") from None


def _refuse_non_data(path: FilePath, start: bytes) -> None:
    if not start:
        raise fault(path, "is empty")
    text = start[:200].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith((b"<!doctype", b"<html", b"<head", b"<body", b"<?xml", b"<!--")):
        raise fault(path, "is a web page (HTML), not data; download the raw file")
    if text.startswith(b"version https://git-lfs"):
        raise fault(path, "is a Git LFS pointer, not data; run 'git lfs pull'")


def kind_of(path: FilePath) -> Kind:
    with opened(path) as stream:
        start = stream.read(4)
    if start.startswith(b"\0\0"):
        return "idx"
    if start == b"PK\x03\x04":
        return "npz"
    return "picture" if start.startswith((b"\x89PNG", b"\xff\xd8\xff")) else "csv"
