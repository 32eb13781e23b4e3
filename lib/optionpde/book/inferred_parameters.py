"""The parameters of a chapter with no module: each has the type of its default in the notebook."""

import ast
import re
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import Field, create_model

from optionpde.book.parameters import Effort, Parameters, ParsedParameters
from optionpde.book.typed_values import THOUSANDS_IN_COUNT
from optionpde.spec import Number

_SCALAR_TYPES: dict[type, object] = {bool: bool, int: int, float: Number, str: str}


def _infer_type(default: object) -> object:
    """`Any` unless `default` is a scalar, or a list or tuple of scalars of one type."""
    if not isinstance(default, list | tuple):
        return _SCALAR_TYPES.get(type(default), Any)
    item_types = set(map(type, default))
    item_types -= {int} if float in item_types else set()
    if len(item_types) != 1 or (item := _SCALAR_TYPES.get(item_types.pop())) is None:
        return Any
    return tuple.__class_getitem__((item, ...))


class _InferredParameters(ParsedParameters):
    @classmethod
    def parse_value(cls, name: str, value: object) -> object:
        """Text that is not a number keeps its case, since it may be a title or a path."""
        annotation = cls.model_fields[name].annotation
        if annotation is str:
            return value
        if annotation == tuple[str, ...]:
            return [x.strip() for x in value.split(",")] if isinstance(value, str) else value
        parsed = super().parse_value(name, value)
        return value if annotation is Any and isinstance(parsed, str) else parsed

    @classmethod
    def get_thousands_pattern(cls, name: str) -> re.Pattern[str] | None:
        is_integer = cls.model_fields[name].annotation in (int, tuple[int, ...])
        return THOUSANDS_IN_COUNT if is_integer else super().get_thousands_pattern(name)


def read_cell_defaults(source: str) -> tuple[dict[str, object], dict[str, str]]:
    """The value and the comment of each `name = value` in a cell, which is not executed.

    A value that is not a literal is None.
    """
    lines = [line for line in source.splitlines() if not line.startswith(("%", "!"))]  # no magics
    try:
        statements = ast.parse("\n".join(lines)).body
    except SyntaxError as error:
        raise ValueError(f"the parameters cell is not valid Python: {error}") from None
    defaults, comments = dict[str, object](), dict[str, str]()
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value is None or name.startswith("_"):
                    continue
                try:
                    defaults[name] = ast.literal_eval(value)
                except ValueError:
                    defaults[name] = None
                last_line = lines[(value.end_lineno or value.lineno) - 1].encode()
                comments[name] = last_line[value.end_col_offset :].decode().strip(") #")
    return defaults, comments


def infer_parameter_class(
    defaults: Mapping[str, object], descriptions: Mapping[str, str] = {}
) -> type[ParsedParameters]:
    """A class with a field for each of `defaults`. An `effort` is validated as in the book."""
    fields: dict[str, Any] = {
        name: (_infer_type(default), Field(default, description=descriptions.get(name)))
        for name, default in defaults.items()
    }
    bases: tuple[type[ParsedParameters], ...] = (_InferredParameters,)
    if defaults.get("effort") in get_args(Effort):
        bases, fields["effort"] = (*bases, Parameters), (Effort, fields["effort"][1])
    return create_model("Parameters", __base__=bases, **fields)
