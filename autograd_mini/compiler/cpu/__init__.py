"""The back end for processors with SIMD vectors.

`loops` and `matmul` write a kernel's source, in a small part of Python. `language` turns that into
LLVM's IR, with the functions of `vectors`, `memory`, `arithmetic` and `transcendental`, and
`target` turns the IR into machine code.
"""
