"""Compiles kernel source with Numba, and keeps the machine code in the user's cache.

A cached kernel is loaded by llvmlite alone, since importing Numba takes longer than many a run.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

import platformdirs

from autograd_mini.compiler.memory import immortal
from autograd_mini.compiler.target import target

_lock = threading.Lock()
_addresses: dict[str, int] = {}


def folder() -> Path:
    root = os.environ.get("AUTOGRAD_MINI_CACHE") or platformdirs.user_cache_dir("autograd-mini")
    return Path(root) / "kernels"


@functools.cache
def toolchain() -> bytes:
    """All that decides the machine code, apart from a kernel's own source."""
    import llvmlite.binding as llvm

    versions = [importlib.metadata.version(name) for name in ("numba", "llvmlite")]
    files = [Path(__file__), *sorted(Path(__file__).with_name("kernels").glob("*.py"))]
    description = repr((versions, llvm.get_process_triple(), target())).encode()
    return hashlib.sha256(description + b"".join(file.read_bytes() for file in files)).digest()


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = llvm.Target.from_triple(llvm.get_process_triple())
    return host.create_target_machine(*target(), opt=3, codemodel="jitdefault", jit=True)


@functools.cache
def engine() -> Any:
    import llvmlite.binding as llvm

    loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    return immortal(loader)


def build(source: str, symbol: str) -> bytes:
    import llvmlite.binding as llvm
    import numba

    from autograd_mini.compiler.kernels import vocabulary

    namespace = vocabulary()
    exec(source, namespace)
    table = numba.types.CPointer(numba.int64)
    options = {"error_model": "numpy", "_nrt": False}
    kernel = numba.cfunc(numba.int64(table, table), **options)(namespace["kernel"])
    module = llvm.parse_assembly(kernel.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == kernel.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    machine = target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()  # shows that the kernel never raises, so Numba's error path can go
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    if any(function.name.startswith(("numba_", "NRT_", "Py")) for function in module.functions):
        raise RuntimeError(f"this kernel needs Numba's runtime, so it cannot be cached:\n{source}")
    return bytes(machine.emit_object(module))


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
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            (partial := Path(scratch, symbol)).write_bytes(checksum(code) + code)
            partial.replace(path)
    return code


def address_of(source: str) -> int:
    """The address of `kernel(buffers, task)`, as `source` defines it."""
    with _lock:
        if source not in _addresses:
            import llvmlite.binding as llvm

            symbol = "kernel_" + hashlib.sha256(toolchain() + source.encode()).hexdigest()[:40]
            engine().add_object_file(llvm.ObjectFileRef.from_data(machine_code(source, symbol)))
            engine().finalize_object()
            _addresses[source] = engine().get_function_address(symbol)
        return _addresses[source]
