"""Keeps kernels' machine code in the user's cache, and loads it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import threading
from pathlib import Path
from typing import Any

from autograd_mini.compiler.cpu import target
from autograd_mini.compiler.runtime.arena import immortal
from autograd_mini.disk import cache_folder, write_atomically

_lock = threading.Lock()
_addresses: dict[str, int] = {}


def folder() -> Path:
    return cache_folder() / "kernels"


@functools.cache
def toolchain() -> bytes:
    """All that decides the machine code, apart from a kernel's own source."""
    import llvmlite.binding as llvm

    files = sorted(Path(target.__file__).parent.glob("*.py"))
    description = repr((llvm.llvm_version_info, llvm.get_process_triple(), target.target()))
    return hashlib.sha256(description.encode() + b"".join(f.read_bytes() for f in files)).digest()


@functools.cache
def engine() -> Any:
    import llvmlite.binding as llvm

    return immortal(llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.new_machine()))


def build(source: str, symbol: str) -> bytes:
    from autograd_mini.compiler.cpu.language import translate

    return target.machine_code(translate(source, symbol))


def machine_code(source: str, symbol: str) -> bytes:
    """From the cache if it is there and whole. Each file starts with its checksum."""

    def checksum(code: bytes) -> bytes:
        return hashlib.sha256(symbol.encode() + code).digest()

    path = folder() / symbol
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == checksum(stored[32:]):
            return stored[32:]
    code = build(source, symbol)
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, checksum(code) + code, durable=False)
    return code


def address_of(source: str) -> int:
    """The address of `kernel`, as `source` defines it."""
    if address := _addresses.get(source):
        return address
    with _lock:
        if source not in _addresses:
            import llvmlite.binding as llvm

            symbol = "kernel_" + hashlib.sha256(toolchain() + source.encode()).hexdigest()[:40]
            engine().add_object_file(llvm.ObjectFileRef.from_data(machine_code(source, symbol)))
            engine().finalize_object()
            _addresses[source] = engine().get_function_address(symbol)
        return _addresses[source]
