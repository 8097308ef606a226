"""Functions from functions: arrays in give arrays out, and tensors in give tensors out."""
