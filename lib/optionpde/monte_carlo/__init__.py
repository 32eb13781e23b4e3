"""Monte Carlo simulation, with measured bias."""

from optionpde.monte_carlo.method import MonteCarlo

__all__ = ["MonteCarlo"]
