"""At most one module for each chapter, with its parameters and its jobs, and shared modules."""
