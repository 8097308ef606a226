"""The processor that kernels are built for. Numba's own variables can name another."""

import functools
import os
from typing import NamedTuple


class Target(NamedTuple):
    cpu: str
    features: str

    @property
    def has_masks(self) -> bool:
        return "+avx512f" in self.features

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has_masks else 32 if "+avx" in self.features else 16

    @property
    def registers(self) -> int:
        return 32 if self.has_masks or "+neon" in self.features else 16


@functools.cache
def target() -> Target:
    import llvmlite.binding as llvm

    cpu, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if cpu == "generic" else llvm.get_host_cpu_features().flatten()
    return Target(cpu or llvm.get_host_cpu_name(), features)
