"""The models that ship with the package. Each file declares one `recipe`."""
