"""Ways to put a graph's vertices into boxes: by module, by repetition, in piles, or in parts.

Each takes a list of members in the order of execution and gives a shorter one. A box takes ops
that ran one after the other, so it never makes a cycle.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from autograd_mini.viz.formatting import counted
from autograd_mini.viz.reading import Role, Vertex

Members = Sequence[Vertex]
Group = tuple[Members, Callable[[Members, Members], Vertex]]  # steps, and what makes their box

LONGEST_PERIOD = 400  # members in one round
FEWEST_ROUNDS = 4  # the first and the last stay in view
SMALLEST_ROUND = 6  # ops in a round that is a box of its own
MOST_PARTS = 20
BARS = 24


def kind(vertex: Vertex) -> str:
    return vertex.node.op.name if vertex.node else vertex.title


def likeness(vertex: Vertex) -> object:
    """What is equal for the members that play one part in each round of a loop."""
    if vertex.role == "fold":
        return vertex.notes
    return kind(vertex), vertex.value.shape, vertex.call and vertex.call.parameters


def severity(vertex: Vertex) -> tuple[bool, float]:
    """Orders vertices by their gradients' norms, with NaN above any other."""
    return math.isnan(vertex.size or 0), -1 if vertex.size is None else vertex.size


def steps_of(members: Iterable[Vertex]) -> list[Vertex]:
    """The members that compute something."""
    return [member for member in members if not member.is_leaf]


def ops_in(steps: Members) -> int:
    return steps[-1].span[1] - steps[0].span[0] + 1


def in_order(members: Iterable[Vertex]) -> list[Vertex]:
    """Each leaf comes just before the member that first uses it."""
    return sorted(members, key=lambda x: (x.span[0], 0) if x.is_leaf else (x.span[1], 1))


def box(role: Role, title: str, members: Members, *notes: str) -> Vertex:
    """A vertex in place of `members`. Its value and gradient are those of the last one."""
    inner = steps_of(members) or members
    last = members[-1]
    vertex = Vertex(role, title, last.value, last.grad, last.size, members=members, notes=notes)
    vertex.span = inner[0].span[0], max(member.span[1] for member in inner)
    vertex.count = sum(member.count for member in members)
    vertex.broken = any(member.broken for member in members)
    vertex.culprit = next((member.culprit for member in members if member.culprit), None)
    return vertex


def boxed(members: Members, groups: Sequence[Group]) -> Members:
    """Put each group of steps into a box, which is also offered the leaves that only they use."""
    starts = [steps[0].span[0] for steps, _ in groups]
    private: list[list[Vertex]] = [[] for _ in groups]
    for leaf in members:
        index = bisect.bisect_right(starts, leaf.span[0]) - 1 if leaf.is_leaf else -1
        if index >= 0 and leaf.span[1] <= groups[index][0][-1].span[1]:
            private[index].append(leaf)
    boxes = [make(steps, leaves) for (steps, make), leaves in zip(groups, private, strict=True)]
    return replaced(members, boxes)


def replaced(members: Members, boxes: Members) -> Members:
    hidden = {member for each in boxes for member in each.members}
    return in_order([*(member for member in members if member not in hidden), *boxes])


def by_module(members: Members) -> Members:
    """One box for each call of a module, inside the box of the call that made it."""

    def nest(members: Members, depth: int) -> Members:
        runs = itertools.groupby(steps_of(members), lambda op: op.calls[depth : depth + 1])
        groups = [(list(ops), partial(module, depth)) for call, ops in runs if call]
        return boxed(members, groups) if groups else members

    def module(depth: int, ops: Members, leaves: Members) -> Vertex:
        call = ops[0].calls[depth]
        inputs = [leaf for leaf in leaves if leaf.role == "input" and not leaf.title]
        # An input stays outside, unless it is one of the many that a loop in here cuts its data to.
        own = [leaf for leaf in leaves if leaf.role != "input"] + inputs * (len(inputs) > 3)
        notes = [counted(call.parameters, "parameter")] if call.parameters else []
        vertex = box("module", call.kind, in_order([*own, *ops]), *notes)
        vertex.name, vertex.call, vertex.calls = call.name, call, ops[0].calls[:depth]
        unopened.append(vertex)
        return vertex

    unopened: list[Vertex] = []
    outermost = nest(members, 0)
    while unopened:  # not by recursion, which a recursive module would exhaust
        vertex = unopened.pop()
        vertex.members = nest(vertex.members, len(vertex.calls) + 1)
    return outermost


def repetitions(symbols: Sequence[int]) -> list[tuple[int, int, int]]:
    """(start, period, length) of runs that do not overlap, those that hide most going first."""
    text, runs = np.array(symbols), []
    for period in range(1, min(LONGEST_PERIOD, len(text) // FEWEST_ROUNDS) + 1):
        echoes = np.diff(text[period:] == text[:-period], prepend=False, append=False)
        starts, stops = np.flatnonzero(echoes).reshape(-1, 2).T
        lengths = stops - starts + period
        wanted = (lengths // period >= FEWEST_ROUNDS) & ((lengths // period - 2) * period >= 3)
        found = zip(starts[wanted].tolist(), lengths[wanted].tolist(), strict=True)
        runs += [(start, period, length) for start, length in found]
    taken, chosen = np.zeros(len(text), bool), []
    for start, period, length in sorted(runs, key=lambda run: (2 - run[2] // run[1]) * run[1]):
        # The ends stay in view, so two runs may share them.
        if not taken[start + period : start + length - period].any():
            taken[start : start + length] = True
            chosen.append((start, period, length))
    return chosen


def contents(members: Iterable[Vertex]) -> Iterator[Vertex]:
    """The leaves and ops that are among the members, or inside them."""
    waiting = list(members)
    while waiting:
        member = waiting.pop()
        waiting += member.members
        if not member.members:
            yield member


def carried(steps: Members, until: int) -> int:
    """How many results of these steps are used after them, by the op numbered `until` at last."""
    end, ops = steps[-1].span[1], steps_of(contents(steps))
    return sum(any(end < user.span[0] <= until for user in op.users) for op in ops)


def rounds_of(run: Members, period: int) -> list[Members]:
    """A run's whole rounds. A loop's body ends where least is carried over and code jumps back."""

    def oddness(start: int) -> tuple[int, bool]:
        body, following = run[start : start + period], run[start + period : start + 2 * period]
        old, new = body[-1].node, following[0].node
        jumps_back = old and new and old.site[0] is new.site[0] and new.site[1] < old.site[1]
        return carried(body, following[-1].span[1]), not jumps_back

    first = min(range(len(run) % period + 1), key=oddness)
    return [run[start : start + period] for start in range(first, len(run) - period + 1, period)]


def profile(members: Members) -> tuple[float, ...]:
    """The gradient norms of evenly spaced members."""
    sizes = [member.size for member in members if member.size is not None]
    picks = np.linspace(0, len(sizes) - 1, min(len(sizes), BARS)).round()
    return tuple(sizes[int(pick)] for pick in picks)


def rate(ends: Members) -> float | None:
    """The geometric mean of the factors by which the gradient's norm changes, going back."""
    first, last = ends[0].size or 0, ends[-1].size or 0
    if not (0 < first < math.inf and 0 < last < math.inf):
        return None
    return math.exp((math.log(first) - math.log(last)) / (len(ends) - 1))


def listed(steps: Members) -> str:
    names = list(map(kind, steps))
    if len(names) <= 6:
        return ", ".join(names)
    return f"{names[0]} … {names[-1]} ({counted(ops_in(steps), 'op')})"


def loop(title: str, rounds: range, steps: Members, leaves: Members) -> Vertex:
    """A box of whole rounds."""
    period = len(steps) // len(rounds)
    vertex = box("fold", title, in_order([*leaves, *steps]), listed(steps[:period]))
    vertex.rounds = rounds
    if len(rounds) > 1:
        vertex.profile = profile(ends := steps[period - 1 :: period])
        if carried(ends[:1], ends[1].span[1]):  # only where each round feeds the next
            vertex.rate = rate(ends)
    return vertex


def is_a_box(round: Members) -> bool:
    return len(round) > 1 and ops_in(round) >= SMALLEST_ROUND


def by_repetition(members: Members) -> tuple[Members, list[Vertex]]:
    """Of steps that repeat, keep the first and the last round in view. Also give the first ones."""
    steps = steps_of(members)
    alphabet: dict[object, int] = {}
    symbols = [alphabet.setdefault(likeness(step), len(alphabet)) for step in steps]
    groups: list[Group] = []
    taken: set[Vertex] = set()
    firsts = set()

    def claim(title: str, rounds: range, group: Members) -> None:
        if taken.isdisjoint(group):
            taken.update(group)
            groups.append((group, partial(loop, title, rounds)))

    for start, period, length in repetitions(symbols):
        first, *between, last = rounds_of(steps[start : start + length], period)
        count = len(between) + 2
        claim(f"{count - 2:,} more times", range(2, count), list(itertools.chain(*between)))
        if is_a_box(first):
            claim(f"round 1 of {count:,}", range(1, 2), first)
            claim(f"round {count:,} of {count:,}", range(count, count + 1), last)
        if ops_in(first) >= SMALLEST_ROUND:
            firsts.add((first[0].span[0], first[-1].span[1]))
    folded = boxed(members, sorted(groups, key=lambda group: group[0][0].span))
    return folded, [step for step in steps_of(folded) if step.span in firsts]


def pile(leaves: Members) -> Vertex:
    vertex = box(leaves[0].role, f"{len(leaves):,} {leaves[0].role} tensors", leaves)
    vertex.size = max(leaves, key=severity).size
    return vertex


def in_piles(members: Members) -> Members:
    """One box for the weights that a loop shares, and one for the many leaves of a `stack`."""
    steps = steps_of(members)
    ends = [step.span[1] for step in steps]
    alike: dict[tuple[str, Vertex], list[Vertex]] = {}
    for leaf in members:
        if leaf.is_leaf and leaf.users:
            users = [steps[bisect.bisect_left(ends, user.span[0])] for user in leaf.users]
            user = next((user for user in users if user.role == "fold"), users[0])
            alike.setdefault((leaf.role, user), []).append(leaf)
    piles = [
        pile(leaves)
        for (_, user), leaves in alike.items()
        if len(leaves) > (1 if user.role == "fold" else 3)
    ]
    return replaced(members, piles)


def stretch(title: str, steps: Members, leaves: Members) -> Vertex:
    """A box of steps that have nothing in common, which counts the commonest."""
    tally: Counter[str] = Counter()
    for step in steps:
        tally.update(map(kind, steps_of(step.members)) if step.role == "fold" else [kind(step)])
    commonest = [f"{count:,} {name}" for name, count in tally.most_common(3)]
    vertex = box("fold", title, in_order([*leaves, *steps]), *commonest, *["…"] * (len(tally) > 3))
    vertex.profile = profile(steps)
    return vertex


def without_middle(members: Members, room: int) -> Members:
    """The last resort: keep as much of the beginning and the end as there is room for."""
    steps = steps_of(members)

    def keeping(kept: int) -> Members:
        middle = steps[kept // 2 : len(steps) - (kept + 1) // 2]
        return in_piles(boxed(members, [(middle, partial(stretch, "the middle"))]))

    kept, shown = min(room - 1, len(steps) - 2), members
    while kept > 0 and len(shown := keeping(kept)) > room and kept > 1:
        kept = max(1, kept - max(1, (len(shown) - room) // 3))
    return shown if kept > 0 else in_piles(members)


def in_parts(whole: Vertex) -> Members:
    """The members of a pile, a loop or a stretch, in few enough boxes to take in at a glance."""
    units = whole.members if whole.is_leaf else steps_of(whole.members)
    numbers = whole.rounds or range(1, len(units) + 1)
    period, size = len(units) // len(numbers), 1
    while len(numbers) > size * MOST_PARTS:
        size *= 10
    if size == 1 and not is_a_box(units[:period]):
        return whole.members if whole.is_leaf else in_piles(whole.members)

    def part(start: int, stop: int) -> Group:
        inside = units[(start - numbers.start) * period : (stop - numbers.start) * period]
        if not whole.rounds:
            return inside, partial(stretch, f"{kind(inside[0])} … {kind(inside[-1])}")
        title = f"rounds {start:,}–{stop - 1:,}" if stop > start + 1 else f"round {start:,}"
        return inside, partial(loop, title, range(start, stop))

    cuts = [numbers.start, *(n for n in numbers[1:] if (n - 1) % size == 0), numbers.stop]
    groups = list(itertools.starmap(part, itertools.pairwise(cuts)))
    if whole.is_leaf:
        return [pile(leaves) if len(leaves) > 1 else leaves[0] for leaves, _ in groups]
    return in_piles(boxed(whole.members, groups))
