"""How threads share the stages of a step, without leaving native code.

The caller posts each part of a stage in a worker's slot, does the first part, and then takes back
any part that no worker has started. So a worker that is asleep, or whose core is busy, holds
nobody up, and the result does not depend on who computed it.

A job is the team's address, whether to use it, and then, for each stage, a count and that many
work lists. A work list holds, for each task, a kernel's address, a count and that many arguments.
Both end with 0.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from autograd_mini.compiler.kernels.memory import INT64
from autograd_mini.compiler.kernels.vectors import VOCABULARY, call_llvm, define
from autograd_mini.compiler.target import target
from autograd_mini.compiler.team import SLOT

IN_USE, GIVE_WAY = 0, 1  # in the team's own slot
WORK, BUFFERS, OUTCOME = 0, 1, 2  # in a worker's
DONE, FAILED = 1, 2
EAGER_SPINS = 2000  # after these, a waiting thread offers its core to others
IDLE_SPINS = 6000  # after these, about 2 ms, a worker goes to sleep


def call_address(builder: Any, address: Any, *arguments: Any) -> Any:
    values = [value for value, _ in arguments]
    signature = ir.FunctionType(INT64, [value.type for value in values])
    return builder.call(builder.inttoptr(address, signature.as_pointer()), values)


def emit_pause(builder: Any, team: Any) -> None:
    if "+sse2" in target().features:
        call_llvm(builder, "x86.sse2.pause", ir.VoidType(), [])


def integer(*kinds: Any) -> Any:
    return types.int64


advance = VOCABULARY["advance"]
call_kernel = define("call_kernel", 3, integer, call_address)
call_plain = define("call_plain", 1, integer, call_address)
pause = define("pause", 1, lambda team: types.void, emit_pause)
address = define("address", 1, integer, lambda b, table: b.ptrtoint(table[0], INT64))
table_at = define(
    "table_at",
    1,
    lambda a: types.CPointer(types.int64),
    lambda b, a: b.inttoptr(a, INT64.as_pointer()),
)
peek = define("peek", 2, integer, lambda b, t, i: b.load_atomic(b.gep(t[0], [i]), "acquire", 8))
post = define(
    "post",
    3,
    lambda *kinds: types.void,
    lambda b, t, i, value: b.store_atomic(value, b.gep(t[0], [i]), "release", 8) and None,
)
swap = define(
    "swap", 3, integer, lambda b, t, i, x: b.atomic_rmw("xchg", b.gep(t[0], [i]), x, "acq_rel")
)


@register_jitable  # type: ignore[untyped-decorator]
def run(buffers: Any, work: int) -> int:
    tasks = table_at(work)
    while tasks[0]:
        if call_kernel(tasks[0], buffers, advance(tasks, 2)):
            return FAILED
        tasks = advance(tasks, 2 + tasks[1])
    return DONE


@register_jitable  # type: ignore[untyped-decorator]
def wait(team: Any, spins: int) -> int:
    if spins < EAGER_SPINS:
        pause(team)
    else:
        call_plain(team[GIVE_WAY])
    return spins + 1


def lead(buffers: Any, job: Any) -> int:
    team, stage, outcomes = table_at(job[0]), advance(job, 2), 0
    has_team = job[1] != 0 and swap(team, IN_USE, 1) == 0  # another step may have it
    while stage[0] and not outcomes & FAILED:
        if has_team:
            for part in range(1, stage[0]):
                slot = advance(team, part * SLOT)
                slot[BUFFERS], slot[OUTCOME] = address(buffers), 0
                post(slot, WORK, stage[1 + part])
        for part in range(stage[0]):
            slot, spins = advance(team, part * SLOT), 0
            if part == 0 or not has_team or (peek(slot, WORK) and swap(slot, WORK, 0)):
                outcomes |= run(buffers, stage[1 + part])
            else:
                while not peek(slot, OUTCOME):
                    spins = wait(team, spins)
                outcomes |= slot[OUTCOME]
        stage = advance(stage, 1 + stage[0])
    if has_team:
        post(team, IN_USE, 0)
    return outcomes & FAILED


def serve(team: Any, slot: Any) -> int:
    spins = 0
    while spins < IDLE_SPINS:
        work = swap(slot, WORK, 0) if peek(slot, WORK) else 0
        if work:
            post(slot, OUTCOME, run(table_at(slot[BUFFERS]), work))
            spins = 0
        else:
            spins = wait(team, spins)
    return 0
