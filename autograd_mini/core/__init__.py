"""The engine: tensors, ops, the backward pass and the transforms built on it."""
