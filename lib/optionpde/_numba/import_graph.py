"""The source files of this package that a module imports, directly or transitively.

A regular expression finds the imports, because parsing each file would slow every start-up. It
matches absolute imports only; ruff forbids relative ones.
"""

import re
from functools import cache
from pathlib import Path

_PACKAGE_PARENT = Path(__file__).parents[2]
_IMPORT = re.compile(
    r"\b(?:from (optionpde[\w.]*) import (\([^)]*\)|.*)|import (optionpde[\w.]*))", re.ASCII
)


def _find_source_file(module: str) -> Path | None:
    stem = _PACKAGE_PARENT.joinpath(*module.split("."))
    return next(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))), None)


@cache
def _find_direct_imports(path: Path) -> set[Path]:
    sources = set()
    for parent, names, module in _IMPORT.findall(re.sub("#.*", "", path.read_text("utf-8"))):
        if module:
            sources.add(_find_source_file(module))
        for name in re.findall(r"(\w+)(?: as \w+)?", names):  # a submodule, or else an attribute
            sources.add(_find_source_file(f"{parent}.{name}") or _find_source_file(parent))
    return {source for source in sources if source is not None}


def find_dependencies(path: Path) -> set[Path]:
    """`path` and every source file of this package that it imports, directly or transitively."""
    visited, pending = set[Path](), {path}
    while pending:
        visited.add(source := pending.pop())
        pending |= _find_direct_imports(source) - visited
    return visited
