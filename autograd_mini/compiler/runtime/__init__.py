"""Running a program.

plan       runs the passes, lays out memory in an `arena`, and gets machine code from the `cache`
replay     points a plan at one call's arguments and tensors, which `busy` hides from other threads
pool       has the threads that share a step, by the `protocol`, where the `autotuner` finds it pays
"""
