"""Files saved in format 1 give their recorded values, each in a fresh process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

DIRECTORIES = {
    "committed": Path(__file__).parent / "format-1",
    "shared": Path(__file__).parents[3] / "shared" / "format-1",
}
SCRIPT = """
import json, sys
import optionpde as op

loaded, state = op.load(sys.argv[1]), json.loads(sys.argv[2])
if state:
    values = {"price": loaded.price(*state), "delta": loaded.delta(*state)}
elif isinstance(loaded, op.Corrector):
    model, method = op.BlackScholes(0.03, 0.4), op.Nnlci(loaded)
    values = {"price": op.price(model, op.Digital(100, 2), 95, method=method)}
else:
    heston = dict(variance=0.04, kappa=2, theta=0.06, xi=0.5, rho=-0.7)
    values = {"price": loaded.price(105, 1, spot=100, rate=0.03, **heston)}
print(json.dumps(values))
"""


def list_cases():
    for source, directory in DIRECTORIES.items():
        if not directory.exists():
            reason = f"{directory} is absent"
            yield pytest.param(None, None, id=source, marks=pytest.mark.skip(reason=reason))
            continue
        for name, record in json.loads((directory / "expected.json").read_text()).items():
            if source == "committed" or not (DIRECTORIES["committed"] / name).exists():
                yield pytest.param(directory / name, record, id=f"{source}/{name}")


@pytest.mark.parametrize(("path", "record"), list(list_cases()))
def test_a_format_1_file_gives_its_recorded_values(path, record):
    command = [sys.executable, "-c", SCRIPT, path, json.dumps(record.get("state"))]
    expected = {name: record[name] for name in ("price", "delta") if name in record}
    assert json.loads(subprocess.check_output(command)) == pytest.approx(expected, rel=1e-7)
