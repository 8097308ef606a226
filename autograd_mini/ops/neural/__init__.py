"""Activations, losses, convolution and random numbers."""
