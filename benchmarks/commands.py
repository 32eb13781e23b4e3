"""Each interface from a cold start: the Python call, the command line, a chapter and the book.

Name some groups, such as `book`, to measure those alone and keep the other stored times.
"""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from timing import race, store

from optionpde.book.benchmarks import load_benchmark

PRICE = "import optionpde as op; op.price(op.Heston(.03, 2, .06, .5, -.7), {}, 100, .04)"
BARRIER = "op.Barrier(op.Call(100, 1), 'down-and-out', 85)"


def build_commands(*lines: str) -> dict[str, list[str]]:
    return {f"optionpde {line}": ["-m", "optionpde", *line.split()] for line in lines}


GROUPS = {
    "start": {
        "Python: a first Heston price": ["-c", PRICE.format("op.Call(100, 1)")],
        "Python: a first Heston barrier": ["-c", PRICE.format(BARRIER)],
        **build_commands("--help", "list heston"),
    },
    "run": build_commands(
        "run black_scholes --set sigma=0.4",
        "run barles_soner --set strikes=3750,5000,6250 --set cost=0.002",
        "run cev --set beta=0.5 --set strike=5000",
        "run heston --set rho=-0.7 --set xi=0.6 --set strike=5000",
    ),
    "nnlci": build_commands(
        "run nnlci_digital --set sigma=0.3,0.6 --set strike=5000",
        "run nnlci_barrier --set xi=0.1,0.4 --set barrier=85",
    ),
    "beyond": build_commands(
        "run precision --set xi=1 --set maturity=4",
        "run heston_family --set xi=0.8 --set strike=5000",
    ),
    "assets": build_commands(
        "run bermudan --set asset_count=30 --set correlation=0.3",
        "run basket --set sector_correlation=0.2 --set maturity=3",
        "run nonlinear --set sigma=0.3 --set asset_count=50",
    ),
    "others": build_commands(
        "run calibration --set rate=0.05 --set seed=1",
        "run reference_solvers --set xi=1 --set kappa=0.5",
        "run try_your_own --set seed=7",
        "run findings --set seed=7",
    ),
    "book": build_commands("book") | {"optionpde book, again": ["-m", "optionpde", "book"]},
}


def run_python(arguments: list[str], directory: str) -> float:
    environment = os.environ | {"OPTIONPDE_CACHE": directory}  # an empty store, so chapters train
    subprocess.run([sys.executable, *arguments], cwd=directory, env=environment, check=True)
    return 1


if __name__ == "__main__":
    table = load_benchmark("commands")["tables"]["commands"] if sys.argv[1:] else {}
    with TemporaryDirectory() as directory:
        for group in sys.argv[1:] or GROUPS:
            for name, arguments in GROUPS[group].items():
                table[name] = race(
                    {"Time": partial(run_python, arguments, directory)}, 1, group == "start"
                )
    store("commands", {"commands": table})
