"""Weights on disk: safetensors with PyTorch's keys and a format version. Nothing is unpickled."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.core.tensor import Tensor
from autograd_mini.disk import PathLike, write_atomically
from autograd_mini.nn.module import Module

FORMAT_KEY, FORMAT_VERSION = "autograd_mini_format", 1
CHECKSUM_KEY = "autograd_mini_crc32"  # files from 0.1.0, and other libraries', have none


def checksum(arrays: Mapping[str, Array]) -> str:
    total = 0
    for key in sorted(arrays):
        total = zlib.crc32(arrays[key].tobytes(), zlib.crc32(key.encode(), total))
    return f"{total:08x}"


def write_tensors(
    path: PathLike, tensors: Mapping[str, Tensor | Array], metadata: Mapping[str, str] | None = None
) -> None:
    import safetensors.numpy

    # safetensors writes an array's memory as it lies, so it has to lie in C order.
    arrays = {key: np.array(value, order="C") for key, value in tensors.items()}
    header = {**(metadata or {}), FORMAT_KEY: str(FORMAT_VERSION), CHECKSUM_KEY: checksum(arrays)}
    content = safetensors.numpy.save(arrays, header)
    # It lists the metadata in a random order, and equal weights should give equal files.
    end = 8 + int.from_bytes(content[:8], "little")
    ordered = json.dumps(json.loads(content[8:end]), sort_keys=True, separators=(",", ":")).encode()
    ordered += b" " * (-len(ordered) % 8)
    write_atomically(path, len(ordered).to_bytes(8, "little") + ordered + content[end:])


def read_tensors(path: PathLike) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata of a safetensors file, ours or another library's."""
    import safetensors

    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder; a run's weights are in its model.safetensors")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get(FORMAT_KEY, "1")
            if version != str(FORMAT_VERSION):
                raise ValueError(f"{path} has format {version!r}; upgrade autograd_mini to open it")
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is no safetensors file: {error}") from None
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != checksum(arrays):
        raise ValueError(f"{path} is damaged: its numbers do not match its checksum")
    return arrays, metadata


def save(model: Module | Mapping[str, Tensor], path: PathLike) -> None:
    """Write a module's state dict, or that dict itself."""
    write_tensors(path, model if isinstance(model, Mapping) else model.state_dict())


def load(model: Module, path: PathLike) -> None:
    """Read a state dict into a module. A file that does not fit leaves the module as it was."""
    if not hasattr(model, "load_state_dict"):
        raise TypeError(f"am.load takes a module and then a path, not {model!r} first")
    arrays, _ = read_tensors(path)
    try:
        model.load_state_dict(arrays)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
