"""`optionpde new`: write a working chapter for a user to edit."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

_TEMPLATE_PATH = Path(__file__).with_name("chapter_template.txt")


def create_chapter(name: str) -> Path:
    """Write `name`.py into the current directory. An existing file is never overwritten."""
    name = name.removesuffix(".py")
    if not name.strip(". ") or not name.isprintable() or {"/", "\\"} & set(name):
        raise ValueError(f"NAME must be a file name with no directory, not {name!r}")
    path = Path(f"{name}.py")
    if path.exists(follow_symlinks=False):
        raise FileExistsError(f"{path} already exists; choose another NAME")
    # A chapter's directory is on its import path. No library imports CPython's `test` package.
    if name.isidentifier() and name != "test" and (spec := find_spec(name)) and spec.origin:
        raise ValueError(f"{path} would shadow the Python module {name}; choose another NAME")
    fields = {"{name}": name, "{name_literal}": json.dumps(name, ensure_ascii=False)}
    text = re.sub(r"{name\w*}", lambda match: fields[match[0]], _TEMPLATE_PATH.read_text("utf-8"))
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path
