"""SIMD vectors and the compilation cache for numba kernels."""
