"""The kernels by which threads share the stages of a step, without leaving native code.

The caller posts each part of a stage in a worker's slot, does the first part, and then takes back
any part that no worker has started. So a worker that is asleep, or whose core is busy, holds
nobody up, and the result does not depend on who computed it.

A job is the pool's address, whether to use it, `RUN`'s address, and then, for each stage, a count
and that many work lists. A work list holds, for each task, a kernel's address, a count and that
many arguments. Both end with 0.
"""

SLOT = 16  # integers, so that each thread's slot has cache lines of its own
IN_USE, GIVE_WAY = 0, 1  # in the pool's own slot
WORK, OUTCOME = 0, 1  # in a worker's
DONE, FAILED = 1, 2
EAGER_SPINS = 2000  # after these, a waiting thread offers its core to others
IDLE_SPINS = 6000  # after these, about 2 ms, a worker goes to sleep

RUN = f"""def kernel(work):
    tasks = pointer(work)
    while tasks[0]:
        if call(tasks[0], tasks + 2):
            return {FAILED}
        tasks += 2 + tasks[1]
    return {DONE}"""


def wait(indent: int) -> str:
    lines = [f"if spins < {EAGER_SPINS}:", "    pause()", "else:", f"    call(pool[{GIVE_WAY}])"]
    return ("\n" + "    " * indent).join([*lines, "spins += 1"])


LEAD = f"""def kernel(table):
    job = pointer(table)
    pool, stage, outcomes, has_pool = pointer(job[0]), job + 3, 0, 0
    if job[1]:
        has_pool = 1 - swap(pool + {IN_USE}, 1)  # another step may have it
    while (stage[0] != 0) & ((outcomes & {FAILED}) == 0):
        for part in range(1, stage[0] * has_pool):
            pool[part * {SLOT} + {OUTCOME}] = 0
            post(pool + part * {SLOT} + {WORK}, stage[1 + part])
        for part in range(stage[0]):
            slot, spins, is_mine = pool + part * {SLOT}, 0, 1
            if part * has_pool:
                is_mine = peek(slot + {WORK})
                if is_mine:
                    is_mine = swap(slot + {WORK}, 0)
            if is_mine:
                outcomes |= call(job[2], stage[1 + part])
            else:
                while peek(slot + {OUTCOME}) == 0:
                    {wait(5)}
                outcomes |= slot[{OUTCOME}]
        stage += 1 + stage[0]
    if has_pool:
        post(pool + {IN_USE}, 0)
    return outcomes & {FAILED}"""

SERVE = f"""def kernel(pool_address, number, run):
    pool, spins = pointer(pool_address), 0
    slot = pool + number * {SLOT}
    while spins < {IDLE_SPINS}:
        work = peek(slot + {WORK})
        if work:
            work = swap(slot + {WORK}, 0)
        if work:
            post(slot + {OUTCOME}, call(run, work))
            spins = 0
        else:
            {wait(3)}"""
