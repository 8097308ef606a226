"""Recording what a function does to tensors, as a program that can be run in other ways."""
