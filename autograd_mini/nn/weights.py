"""Weights on disk: safetensors with PyTorch's keys and a format version. Nothing is unpickled."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from autograd_mini.core.arrays import Array
from autograd_mini.core.tensor import Tensor
from autograd_mini.disk import PathLike, write_atomically
from autograd_mini.nn.module import Module, dotted
from autograd_mini.ops.neural import random

FORMAT_KEY, FORMAT_VERSION = "autograd_mini_format", 1
CHECKSUM_KEY = "autograd_mini_crc32"  # files from 0.1.0, and other libraries', have none
RANDOM_KEY = "autograd_mini_random"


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
            kinds = {key: file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118
            if foreign := {kind for kind in kinds.values() if kind.startswith(("F8", "F6_", "F4"))}:
                raise ValueError(f"{path} holds {', '.join(foreign)} numbers, which NumPy lacks")
            arrays = {key: file.get_tensor(key) for key, kind in kinds.items() if kind != "BF16"}
        if "BF16" in kinds.values():  # the upper half of a float32
            for key, entry in safetensors.deserialize(Path(path).read_bytes()):  # type: ignore[no-untyped-call]
                if key not in arrays:
                    bits = np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16
                    arrays[key] = bits.view(np.float32).reshape(entry["shape"])
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is no safetensors file: {error}") from None
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != checksum(arrays):
        raise ValueError(f"{path} is damaged: its numbers do not match its checksum")
    return arrays, metadata


def by_name(things: Any) -> Mapping[str, Any]:
    if isinstance(things, list | tuple):
        return {str(index): thing for index, thing in enumerate(things)}
    return things if isinstance(things, Mapping) else {"": things}


def flattened(name: str, thing: Any) -> dict[str, Any]:
    thing = thing.state_dict() if hasattr(thing, "state_dict") else thing
    if isinstance(thing, Mapping):
        parts = (flattened(dotted(name, str(key)), inner) for key, inner in thing.items())
        return {key: value for part in parts for key, value in part.items()}
    try:
        return {name: thing.detach() if isinstance(thing, Tensor) else Tensor(thing)}
    except TypeError:
        raise TypeError(f"am.save stores numbers, and {name!r} is {thing!r}") from None


def is_training_state(things: Mapping[str, Any]) -> bool:
    """To go on with the same bits, training also needs the state of dropout and `am.rand`."""
    return "" not in things and any(hasattr(thing, "param_groups") for thing in things.values())


def save(model: Module | Mapping[str, Any] | list[Any] | tuple[Any, ...], path: PathLike) -> None:
    """Write a module, a state dict, or a dict of modules, optimizers, schedules and numbers."""
    things = by_name(model)
    extra = {RANDOM_KEY: random.state} if is_training_state(things) else {}
    write_tensors(path, flattened("", things) | extra)


def load(
    model: Module | Mapping[str, Any] | list[Any] | tuple[Any, ...],
    path: PathLike,
    strict: bool = True,
) -> dict[str, Any]:
    """Read a file into a module, or into each item of a dict. If any does not fit, none changes.

    Returns what else the file holds. `strict` goes to each module's `load_state_dict`.
    """
    things = by_name(model)
    for thing in things.values():
        if not hasattr(thing, "load_state_dict"):
            raise TypeError(
                f"am.load takes what has a load_state_dict and then a path, not {thing!r}"
            )
    rest, _ = read_tensors(path)
    draws = rest.pop(RANDOM_KEY, None)
    before = {name: thing.state_dict() for name, thing in things.items()}
    try:
        for name, thing in things.items():
            prefix = f"{name}." if name else ""
            state = {k.removeprefix(prefix): rest.pop(k) for k in [*rest] if k.startswith(prefix)}
            if before[name] and not state:
                raise ValueError(f"there is no {name!r} in it")
            loosely = {"strict": False} if isinstance(thing, Module) and not strict else {}
            unmatched = thing.load_state_dict(state, **loosely)
            rest |= {prefix + k: state[k] for k in getattr(unmatched, "unexpected_keys", ())}
    except (ValueError, KeyError) as error:
        for name, thing in things.items():
            thing.load_state_dict(before[name])
        hint = '; of several things in a file, load {"name": thing}' * (
            draws is not None and "" in things
        )
        raise ValueError(f"{path}: {error}{hint}") from None
    if draws is not None and is_training_state(things):
        random.state.assign(draws)
    return {key: value if np.ndim(value) else value.item() for key, value in rest.items()}
