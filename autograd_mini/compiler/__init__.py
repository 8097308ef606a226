"""The compiler: a pipeline of small passes, in the order of this list.

function   decides, on each call, whether to record, to replay or to run eagerly
record     listens to an eager call and writes a `program` of primitive ops
reach      finds the Python state that the call read, by what `watch` saw, and adds `guards` for it
lower      turns ops into `statements` on flat buffers, and folds views into strides
fuse       merges statements into loops
schedule   cuts the work into parts for threads, and the parts into stages
loops      writes a Numba kernel for a loop, and `products` one for a matmul, from `kernels/`
cache      compiles kernels and keeps them on disk
plan       lays out the memory and runs the stages on a `team` of threads
pacer      decides whether the team is worth using at present
replay     points a plan at this call's arguments and tensors
"""

from autograd_mini.compiler.function import Compiled, CompileWarning, compile
from autograd_mini.compiler.team import get_num_threads, set_num_threads

__all__ = ["CompileWarning", "Compiled", "compile", "get_num_threads", "set_num_threads"]
