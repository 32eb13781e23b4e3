"""What actionlint cannot know about the workflows."""

import re

import pytest
import yaml

from optionpde.sources import ROOT

WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_a_workflow_runs_make_with_least_permissions_and_keeps_forks_off_the_gpu(path):
    workflow = yaml.safe_load(path.read_text())
    triggers = set(workflow[True])  # YAML reads `on` as a boolean
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert "write" not in workflow["permissions"].values()
    for job in workflow["jobs"].values():
        commands = [step["run"] for step in job["steps"] if "run" in step]
        assert all(command.removeprefix("make ") in targets for command in commands)
        assert not commands or "write" not in job.get("permissions", {}).values()
        if job["runs-on"] != "ubuntu-latest":
            assert triggers <= {"schedule", "workflow_dispatch", "release"}
