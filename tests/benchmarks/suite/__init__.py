"""Workloads beyond perceptrons, each for us and for every peer in the form that its users write.

A workload is a function from a contender's name and a scale to a `Case`, or to None if that
contender has no such form. All contenders start from the same numbers, so their results compare.
"""

from suite import scientific, training

TRAINING, SCIENTIFIC, OTHERS = training.WORKLOADS, scientific.WORKLOADS, scientific.OTHERS
WORKLOADS = TRAINING | SCIENTIFIC | OTHERS
CONTENDERS = ("compiled", "eager", "torch-eager", "torch-compile", "jax-jit")
