"""Closed forms and Fourier prices, with their derivatives."""
