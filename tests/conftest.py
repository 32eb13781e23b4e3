import csv
import os
from pathlib import Path

import pytest

import optionpde as op
from optionpde.devices import has_cuda

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

if not has_cuda():  # Triton reads this as it is imported, and then runs its kernels on the CPU
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test reads or writes the runs in the user's cache folder."""
    monkeypatch.setenv("OPTIONPDE_CACHE", str(tmp_path / "cache"))


def numbers(text):
    values = [float(word) for word in text.split()]
    return values[0] if len(values) == 1 else values


def reference_case(row):
    """A row of outside prices as (model, contract, state, price, tolerance, size)."""
    words = ("id", "model", "contract", "exercise", "source")
    value = {name: numbers(text) for name, text in row.items() if text and name not in words}
    market = {name: value[name] for name in ("rate", "dividend")}
    if row["model"] == "heston":
        model = op.Heston(
            **market, **{name: value[name] for name in ("kappa", "theta", "xi", "rho")}
        )
    elif row["model"] == "cev":
        model = op.CEV(**market, sigma=value["sigma"], beta=value["beta"])
    else:
        model = op.BlackScholes(**market, sigma=value["sigma"], correlation=value.get("rho", 0))
    *prefix, kind = row["contract"].split("_")
    terms, size = (value["strike"], value["maturity"]), value["strike"]
    if prefix == ["digital"]:
        contract, size = op.Digital(*terms, value["cash"]), value["cash"]
    else:
        contract = {"call": op.Call, "put": op.Put}[kind](*terms)
        if prefix:
            contract = op.Barrier(
                contract, "-".join(prefix), value["barrier"], value.get("cash", 0)
            )
    if row["exercise"] == "american":
        contract = op.American(contract)
    state = {"spot": value["spot"], "variance": value.get("v0")}
    return model, contract, state, value["price"], value["tolerance"], size


@pytest.fixture(scope="session")
def reference_cases():
    """Outside prices by name. They are not ours to ship, so their tests skip without them."""
    path = SHARED / "reference-prices.csv"
    if not path.exists():
        pytest.skip("the outside reference prices are not at hand")
    with path.open() as file:
        return {row["id"]: reference_case(row) for row in csv.DictReader(file)}
