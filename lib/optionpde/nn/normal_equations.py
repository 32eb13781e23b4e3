"""The damped normal equations (JᵀJ + damping·I) step = −Jᵀr, in SciPy or on a torch device."""

from typing import Any, Protocol

import numpy as np
from scipy.linalg import blas, lapack


class NormalEquations(Protocol):
    def load(self, jacobian: np.ndarray) -> float:
        """Take Jᵀ, which may end in columns of zeros. Returns the mean of JᵀJ's diagonal."""

    def factorize(self, damping: float) -> bool:
        """False if rounding has left the damped matrix indefinite."""

    def solve(self, residuals: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
        """The step that minimizes |residuals + J·step|² + damping·|offset + step|²."""

    def apply_jacobian(self, step: np.ndarray) -> np.ndarray:
        """J·step."""


class ScipyNormalEquations:
    """Products with the Jacobian are in its own precision, and the factorization in float64."""

    def load(self, jacobian: np.ndarray) -> float:
        self.jacobian = jacobian.T
        syrk, self.gemv = blas.get_blas_funcs(("syrk", "gemv"), dtype=jacobian.dtype)
        self.gram = syrk(1.0, self.jacobian, trans=1, lower=1).astype(float, copy=False)
        return float(self.gram.diagonal().mean())

    def factorize(self, damping: float) -> bool:
        self.damping, damped = damping, self.gram.copy("F")
        np.fill_diagonal(damped, self.gram.diagonal() + damping)
        self.factor, status = lapack.dpotrf(damped, lower=1, clean=0, overwrite_a=1)
        return not status

    def solve(self, residuals: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
        # Only SciPy's BLAS is called: NumPy's has threads of its own, and the two would contend.
        padded = np.pad(residuals, (0, len(self.jacobian) - len(residuals)))
        negative_gradient = self.gemv(-1.0, self.jacobian, padded, trans=1) - self.damping * offset
        return lapack.dpotrs(self.factor, negative_gradient, lower=1)[0]

    def apply_jacobian(self, step: np.ndarray) -> np.ndarray:
        return self.gemv(1.0, self.jacobian, step)


class TorchNormalEquations:
    """The same in float64 tensors. The Jacobian is copied to the device once an iteration."""

    def __init__(self, device: str) -> None:
        import torch

        self.torch, self.device = torch, device

    def _to_tensor(self, array: np.ndarray) -> Any:
        return self.torch.from_numpy(array).to(self.device)

    def load(self, jacobian: np.ndarray) -> float:
        self.transposed = self._to_tensor(jacobian)
        self.gram = self.transposed @ self.transposed.T
        return float(self.gram.diagonal().mean())

    def factorize(self, damping: float) -> bool:
        self.damping, damped = damping, self.gram.clone()
        damped.diagonal().add_(damping)
        self.factor, status = self.torch.linalg.cholesky_ex(damped)
        return not status.item()

    def solve(self, residuals: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
        negative_gradient = -(self.transposed[:, : len(residuals)] @ self._to_tensor(residuals))
        negative_gradient -= self._to_tensor(np.asarray(self.damping * offset))
        step = self.torch.cholesky_solve(negative_gradient[:, None], self.factor)
        return step[:, 0].cpu().numpy()

    def apply_jacobian(self, step: np.ndarray) -> np.ndarray:
        return (self._to_tensor(step) @ self.transposed).cpu().numpy()


def create_normal_equations(device: str) -> NormalEquations:
    """ "auto" selects the CPU, which is faster for one small network."""
    return TorchNormalEquations(device) if device == "cuda" else ScipyNormalEquations()
