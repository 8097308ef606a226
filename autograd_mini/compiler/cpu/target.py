"""The processor that kernels are built for, and LLVM's part in building them."""

import functools
import os
import platform
from typing import Any, NamedTuple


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
        return 32 if self.has_masks or not IS_X86 else 16


IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
NAMED = {"generic": Target("generic", ""), "avx2": Target("haswell", "+avx,+avx2,+fma")}


@functools.cache
def target() -> Target:
    import llvmlite.binding as llvm

    if not (name := os.environ.get("AUTOGRAD_MINI_CPU")):
        return Target(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    if name not in NAMED:
        raise ValueError(f"AUTOGRAD_MINI_CPU must be one of {', '.join(NAMED)}, not {name!r}")
    return NAMED[name]


def new_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    host = llvm.Target.from_triple(llvm.get_process_triple())
    return host.create_target_machine(*target(), opt=2, codemodel="jitdefault", jit=True)


machine = functools.cache(new_machine)


def machine_code(text: str) -> bytes:
    """An object file from IR. Kernels come vectorized and hoisted, so a few passes are enough."""
    import llvmlite.binding as llvm

    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine().triple, str(machine().target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(machine(), llvm.create_pipeline_tuning_options(2)))
    return bytes(machine().emit_object(module))
