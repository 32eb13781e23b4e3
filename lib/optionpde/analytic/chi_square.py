"""The non-central chi-square law, accurate at the huge arguments that CEV gives it."""

import numpy as np
from scipy.special import ndtr
lazy from scipy.stats import ncx2

# Past this mean, SciPy's series grows slow and loses digits, and Edgeworth's is good to 1e-13.
LARGE_MEAN = 2e4
_DEGREE = 33


def law(
    value: np.ndarray, degrees: float, centre: np.ndarray, excess: np.ndarray, density: bool
) -> np.ndarray:
    """The distribution function or density at `value`, for non-centrality `centre`.

    `excess` is value − centre, which the caller can form without cancellation.
    """
    mean = degrees + centre
    distance = (excess - degrees) / (np.sqrt(value) + np.sqrt(mean))  # about a normal score
    result = np.zeros_like(value) if density else (distance > 0).astype(float)
    near = np.abs(distance) < 12
    small, large = near & (mean <= LARGE_MEAN), near & (mean > LARGE_MEAN)
    result[small] = (ncx2.pdf if density else ncx2.cdf)(value[small], degrees, centre[small])
    if large.any():
        result[large] = _edgeworth(degrees, centre[large], excess[large], density)
    return result


def _edgeworth(degrees: float, centre: np.ndarray, excess: np.ndarray, density: bool) -> np.ndarray:
    deviation = np.sqrt(2 * degrees + 4 * centre)
    z = (excess - degrees) / deviation
    # Standardised cumulant n over (n − 1)!, and from them the moment series by recursion.
    cumulants = {n: (2 / deviation) ** n * (degrees + n * centre) / 2 for n in range(3, 14)}
    series, hermite = [np.ones_like(z), 0 * z, 0 * z], [np.ones_like(z), z, z * z - 1]
    for m in range(3, _DEGREE + 1):
        series.append(sum(cumulants[n] * series[m - n] for n in cumulants if n <= m) / m)
        hermite.append(z * hermite[-1] - (m - 1) * hermite[-2])
    bell = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    if density:
        return bell * sum(c * h for c, h in zip(series, hermite, strict=True)) / deviation
    return ndtr(z) - bell * sum(c * h for c, h in zip(series[1:], hermite, strict=False))
