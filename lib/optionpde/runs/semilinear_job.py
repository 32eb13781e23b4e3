"""The job that prices an equation with a driver, and measures its convergence in time."""

import time
from dataclasses import dataclass, replace

import numpy as np

from optionpde.deep_backward.semilinear import train_networks
from optionpde.deep_backward.semilinear_surface import estimate_price
from optionpde.runs.bermudan_job import BermudanJob, compile_kernels
from optionpde.solution import Solution

RELATIVE_SAMPLING_ERROR = 1e-4


@dataclass(frozen=True, eq=False)
class SemilinearJob(BermudanJob):
    """The record's details hold the method's own result, and a price for each of `step_counts`.

    Those prices may have `error_factor` times the usual sampling error.
    """

    NUMERICS = 1

    step_counts: tuple[int, ...] = ()
    error_factor: float = 1.0

    @property
    def file_prefix(self) -> str:
        return "semilinear"

    def _encode_inputs(self) -> dict[str, object]:
        factor = {"error_factor": self.error_factor} if self.error_factor != 1 else {}
        return super()._encode_inputs() | {"step_counts": self.step_counts} | factor

    def _compute_result(self, *_: object) -> Solution:
        problem, method, point = self.problem, self.method, np.array(self.state)
        method.check(problem)
        compile_kernels()
        start_time = time.process_time()
        solution = method.solve(problem, [(value, value) for value in self.state], None)
        price, interval = solution.price(*point), solution.compute_confidence_interval(*point)
        details = {"price": price, "interval": interval, "convergence": []}
        details["solve_seconds"] = time.process_time() - start_time
        details["hedge"] = float(np.sum(point * solution.delta(*point)))
        max_error = max(RELATIVE_SAMPLING_ERROR * abs(price), (interval[1] - interval[0]) / 8)
        max_error *= self.error_factor
        for count in self.step_counts:
            networks = train_networks(problem, point[:, None], 0, count, method.effort, method.seed)
            estimate = estimate_price(networks, point, 0.0, max_error, method.seed)
            details["convergence"].append({"step_count": count, **estimate._asdict()})
        return replace(solution, details=details | {"seconds": time.process_time() - start_time})
