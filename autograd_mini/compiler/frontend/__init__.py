"""From calls of a Python function to a program, and the guards under which it stands for them.

function   decides, on each call, whether to watch it, record it, replay it or run it eagerly
kinds      has those two first calls
profiler   notes which lines a call runs, and `bytecode` which names those lines use
builder    walks all that those names can reach, and pins it in `guards`, unless it is `harmless`
recording  writes the `program`, with tracers that `swapping` puts in place of arrays
budget     stops recording where that does not pay
"""
