"""Finite differences in one to three state variables, driven by the coefficients of a model."""
