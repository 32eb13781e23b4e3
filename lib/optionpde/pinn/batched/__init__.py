"""Many networks trained at once on a GPU. Triton's interpreter runs the same code on a CPU."""
