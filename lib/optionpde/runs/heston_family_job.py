"""The job that trains a `HestonFamily`."""

from dataclasses import dataclass

from optionpde.heston_family.family import HestonFamily
from optionpde.heston_family.reference import Options, rms
from optionpde.heston_family.training import Settings, fit
from optionpde.runs.job import Job
from optionpde.spec import encode


@dataclass(frozen=True)
class HestonFamilyJob(Job[HestonFamily]):
    NUMERICS = 1

    settings: Settings

    @property
    def file_prefix(self) -> str:
        return "hestonfamily"

    @property
    def cost(self) -> float:
        return 10.0 * self.settings.rounds * self.settings.points * self.settings.width**4

    @property
    def device(self) -> str:
        return self.settings.device

    def _encode_inputs(self) -> dict[str, object]:
        settings = encode(self.settings)
        del settings["device"]
        return {"family": settings}

    def _compute_result(self, *_: object) -> HestonFamily:
        """Train, and record each round's error, which the final weights cannot give."""
        options = Options.random(self.settings.ranges, 200, 5, seed=1)
        return fit(self.settings, lambda family: rms(options.errors(family)))
