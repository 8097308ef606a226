"""Data-parallel training under `mpiexec`. Without `mpiexec`, nothing here does anything."""

import atexit
import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from autograd_mini import nn
from autograd_mini.core.arrays import Array
from autograd_mini.core.hooks import no_grad
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, array_of
from autograd_mini.ops.neural import random
from autograd_mini.ops.primitives.shapes import inverse

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

UNSIZED_LAUNCHERS = ("PMIX_RANK", "PMI_PORT", "PMI_FD")  # their variables do not count the ranks


@functools.cache
def world() -> Any:
    """The communicator of all ranks, or None for a lone process."""
    launched = int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 0)
    if launched == 1 or not (launched or any(name in os.environ for name in UNSIZED_LAUNCHERS)):
        return None
    ranks = (int(os.environ.get(name) or 0) for name in ("PMI_ID", "PMI_RANK", "PMIX_RANK"))
    launched = max(launched, max(ranks) + 1)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # the second says that it found no MPI library
        raise ImportError(
            'training under mpiexec needs mpi4py and an MPI library: pip install ".[mpi]" mpich'
        ) from None
    if MPI.COMM_WORLD.size < launched:
        raise ImportError("this mpiexec belongs to another MPI library than the one mpi4py loaded")
    report = sys.excepthook

    def report_and_abort(*error: Any) -> None:
        report(*error)
        _abort(1)  # or the other ranks would wait for this one for ever

    sys.excepthook = report_and_abort
    atexit.register(lambda: None if MPI.Is_finalized() else _roll_call(is_leaving=True))
    return MPI.COMM_WORLD


@functools.cache
def _roll() -> Any:
    return world().Dup()  # apart from any messages of the user's own


def _roll_call(is_leaving: bool = False) -> None:
    """Every rank answers before each exchange and when it exits, so none waits for one that left.

    Python tells no hook of `sys.exit`, and a loop that ends early raises nothing at all.
    """
    leaving = np.zeros(1, np.int32)
    _roll().Allreduce(np.array([is_leaving], np.int32), leaving)
    if 0 < leaving[0] < size():
        if is_leaving:
            print(f"rank {rank()} has exited, but the others still need it", file=sys.stderr)
            _abort(1)
        time.sleep(10)  # the rank that left says so, and ends the job
        _abort(1)


def _abort(status: int) -> NoReturn:
    time.sleep(0.1)  # mpiexec drops what it has not passed on by the abort
    world().Abort(status)
    os._exit(status)  # MPICH's abort can return before the launcher has acted


def rank() -> int:
    return 0 if world() is None else int(world().rank)


def size() -> int:
    return 1 if world() is None else int(world().size)


def broadcast(value: T) -> T:
    """Rank 0's `value`, on every rank."""
    if size() == 1:
        return value
    _roll_call()
    return cast(T, world().bcast(value))


def all_sum(array: Array) -> Array:
    """The sum of every rank's `array`, on every rank."""
    if size() == 1:
        return array
    _roll_call()
    total = np.empty(array.shape, array.dtype)
    world().Allreduce(np.ascontiguousarray(array), total)
    return total


all_reduce = Op("all_reduce", all_sum, None, kind="opaque")


def share_of_cores() -> int:
    """This host's cores, divided among the ranks on it."""
    from mpi4py import MPI

    from autograd_mini.compiler.runtime.pool import usable_cores

    _roll_call()
    host = world().Split_type(MPI.COMM_TYPE_SHARED)
    mine = usable_cores()
    cores = set().union(*host.allgather(mine))
    return max(1, min(len(mine), len(cores) // int(host.size)))


def fail(message: str, status: int) -> NoReturn:
    """Print why this process stops. Under MPI, end the whole job."""
    started = world.cache_info().currsize and size() > 1
    if started and rank():
        time.sleep(1)  # if every rank has this error, rank 0 says it once and ends the job
        message = f"rank {rank()}: {message}"
    print(message, file=sys.stderr, flush=True)
    if started:
        _abort(status)
    sys.exit(status)


def data_parallel(model: nn.Module) -> Callable[[F], F]:
    """Make a function that runs `backward` on a batch share its work among the ranks.

    Its arguments are split by rows. Afterwards every rank has the gradients of the whole batch,
    and its results, which must be means over the batch, are those of the whole batch too.
    All ranks start from rank 0's weights, with their own dropout masks and their share of cores.
    """
    if size() == 1:
        return lambda function: function
    from threadpoolctl import threadpool_limits

    from autograd_mini import compiler

    threads = min(share_of_cores(), compiler.get_num_threads())
    compiler.set_num_threads(threads)
    threadpool_limits(threads)
    model.load_state_dict(broadcast({k: v.numpy() for k, v in model.state_dict().items()}))
    me, ranks = rank(), size()
    random.state.assign(random.state + np.array([0, me], np.uint32))
    parameters = model.parameters()
    buffers = [
        tensor
        for _, tensor in model.named_state()
        if not isinstance(tensor, nn.Parameter) and tensor.dtype.kind == "f"
    ]

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def shared(*batch: Any) -> Any:
            rows, weight = _share(len(batch[0]), me, ranks)
            returned = function(*(part[rows] for part in batch))
            several = isinstance(returned, tuple)
            results = list(returned) if several else [] if returned is None else [returned]
            trained = [parameter for parameter in parameters if parameter.grad is not None]
            with no_grad():
                gradients = [cast(Tensor, parameter.grad) for parameter in trained]
                layouts = [*trained, *buffers, *results]
                sums = iter(_weighted_sums([*gradients, *buffers, *results], layouts, weight))
                for parameter in trained:
                    parameter.grad = next(sums)
                for buffer in buffers:
                    buffer.assign(next(sums))
            return tuple(sums) if several else next(sums, None)

        return cast(F, shared)

    return decorate


def _share(count: int, me: int, ranks: int) -> tuple[slice, float]:
    """A rank's rows of a batch, and their weight in its mean."""
    working = max(1, min(ranks, count // 2))  # batch norm needs two rows
    if me >= working:  # an idle rank goes through the same motions, and counts for nothing
        return slice(0, 2), 0.0
    start, stop = count * me // working, count * (me + 1) // working
    return slice(start, stop), (stop - start) / count


def _weighted_sums(tensors: list[Tensor], layouts: list[Tensor], weight: float) -> list[Tensor]:
    """One all-reduce over a flat buffer, in which each tensor lies as its layout does in memory."""
    orders = [
        tuple(np.argsort(np.negative(array_of(layout).strides), stable=True).tolist())
        for layout in layouts
    ]
    parts: list[Any] = [t.transpose(order) for t, order in zip(tensors, orders, strict=True)]
    dtype = np.result_type(tensors[0].dtype, np.float32)
    flat = all_reduce(np.concatenate([part.ravel().astype(dtype) * weight for part in parts]))
    sums, start = [], 0
    for part, order in zip(parts, orders, strict=True):
        sums.append(flat[start : start + part.size].reshape(part.shape).transpose(inverse(order)))
        start += part.size
    return sums
