"""The GPU kernels, which train a batch of networks at once."""
