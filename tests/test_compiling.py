"""The cache of machine code is never stale, and is safe to share between processes and CPUs."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import grimp
import numba
import pytest
from filelock import FileLock

import optionpde
from optionpde._numba.import_graph import find_dependencies
from optionpde._numba.jit import compiled

PACKAGE = Path(optionpde.__file__).parent
SOURCES = {
    "__init__": "",
    "constant": "FACTOR = 2",
    "unrelated": "",
    "callee": """
from numba.extending import register_jitable
from optionpde.constant import (  # not (unrelated)
    FACTOR,
)
@register_jitable
def scale(x):
    return FACTOR * x
""",
    "kernel": """
from optionpde import callee
from optionpde._numba.jit import compiled
@compiled()
def evaluate(x):
    return callee.scale(x)
print(evaluate(1), bool(evaluate.stats.cache_hits))
""",
}


@pytest.fixture
def run_kernel(tmp_path):
    """Runs the kernel of a minimal package in a new process. Returns its value and cache hit."""
    (tmp_path / "optionpde" / "_numba").mkdir(parents=True)
    for name in ("__init__", "jit", "import_graph"):
        shutil.copy(PACKAGE / "_numba" / f"{name}.py", tmp_path / "optionpde" / "_numba")
    for name, source in SOURCES.items():
        (tmp_path / "optionpde" / f"{name}.py").write_text(source)

    def run(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", "import optionpde.kernel"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run


def test_only_an_edit_to_a_dependency_or_another_cpu_recompiles(run_kernel, tmp_path):
    assert run_kernel() == "2 False"
    (tmp_path / "optionpde" / "unrelated.py").write_text("FACTOR = 5")
    assert run_kernel() == "2 True"
    (tmp_path / "optionpde" / "constant.py").write_text("FACTOR = 3")
    assert run_kernel() == "3 False"
    assert run_kernel(NUMBA_CPU_NAME="generic") == "3 False"
    assert len(list((tmp_path / "cache" / "kernels").iterdir())) == 2


@pytest.mark.slow
def test_the_fallback_cache_beside_the_source_is_not_stale(run_kernel, tmp_path):
    (tmp_path / "cache").write_text("a file, so that the cache directory cannot be created")
    assert [run_kernel(), run_kernel()] == ["2 False", "2 True"]
    (tmp_path / "optionpde" / "constant.py").write_text("FACTOR = 3")
    assert run_kernel() == "3 False"


def test_the_dependencies_of_every_module_agree_with_grimp():
    graph = grimp.build_graph("optionpde", cache_dir=None)

    def get_path(module):
        stem = PACKAGE.parent.joinpath(*module.split("."))
        return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")

    for module in graph.modules:
        expected = set(map(get_path, {module, *graph.find_upstream_modules(module)}))
        assert find_dependencies(get_path(module)) == expected, module
    dependencies = find_dependencies(PACKAGE / "heston_family" / "kernels.py")
    assert PACKAGE / "heston_family" / "features.py" in dependencies
    assert not any(path.is_relative_to(PACKAGE / "finite_difference") for path in dependencies)


def test_a_save_waits_for_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel = compiled()(lambda x: x + 1)
    directory, thread = Path(kernel.stats.cache_path), threading.Thread(target=kernel, args=(1,))
    with FileLock(directory / "write.lock"):
        thread.start()
        while thread.is_alive() and not kernel.signatures:  # numba saves right after it compiles
            thread.join(0.01)
        thread.join(0.3)
        assert thread.is_alive() and not list(directory.glob("*.nb?"))
    thread.join()
    assert len(list(directory.glob("*.nb?"))) == 2
