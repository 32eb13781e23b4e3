"""Parameter names and values as people type them, on a command line or in a YAML file."""

import re
import sys
from collections.abc import Collection, Iterable
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import yaml

# A point that may separate thousands: in a count, any; in a price, one with a redundant final zero.
THOUSANDS_IN_COUNT = re.compile(r"\+?[1-9]\d{0,2}\.\d{3}")
THOUSANDS_IN_PRICE = re.compile(r"\+?[1-9]\d{0,2}\.\d\d0")

_NULL_WORDS = ("", "none", "null", "~")
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3}){2,}|([\s'’]\d{3})+)")
_ONE_LOCALIZED_NUMBER = re.compile(
    r"""[-+]? (
        \d* , \d+                                     # 0,01
      | [1-9]\d{0,2} ([.\s]\d{3})+ , \d+              # 1.000,5
      | [1-9]\d{0,2} ([,\s]\d{3})+ (\.\d*)?           # 1,000.5
    ) (e[-+]?\d+)? %?""",
    re.VERBOSE,
)
_SEQUENCE_REMEDY = (
    "write decimal points, no thousands separator, and a comma and a space between numbers"
)


def normalize_names(
    pairs: Iterable[tuple[str, Any]], known_names: Collection[str] = ()
) -> dict[str, Any]:
    """Names in lower case with underscores, or else as spelt in `known_names`.

    A name that comes twice with two values is an error.
    """
    by_lower_case = {name.lower(): name for name in known_names}
    values: dict[str, Any] = {}
    for typed_name, value in pairs:
        name = re.sub(r"[\s-]+", "_", typed_name.strip())
        if name not in known_names:
            name = by_lower_case.get(name.lower(), name.lower())
        if values.setdefault(name, value) != value:
            raise ValueError(f"{name} is given twice, as {values[name]!r} and as {value!r}")
    return values


def _strip_text(text: str) -> str:
    """Lower case, with no outer quotes, an ASCII minus, and no space before a percent sign."""
    return re.sub(r"\s+%", "%", text.strip().strip("'\"").replace("−", "-").lower())


def parse_scalar(value: Any, thousands_pattern: re.Pattern[str] | None = None) -> Any:
    """Text as a number, None or a lower-case word, which is then validated by its field's type.

    A number that matches `thousands_pattern` is refused as ambiguous.
    """
    if not isinstance(value, str):
        return value
    text = _strip_text(value)
    if text in _NULL_WORDS:
        return None
    if re.fullmatch(r"[-+\d.]+(,[\d.]+)+(e[-+]?\d+)?%?", text):
        raise ValueError("a comma is ambiguous; write a decimal point and no thousands separator")
    if _GROUPED_DIGITS.fullmatch(text) or (thousands_pattern and thousands_pattern.fullmatch(text)):
        digits = re.sub(r"[^-\d]", "", text)
        as_decimal = f" or {float(text):g}" if re.fullmatch(r"[-+]?\d+\.\d+", text) else ""
        raise ValueError(f"a thousands separator is ambiguous; write {digits}{as_decimal}")
    try:
        number = Decimal(text.removesuffix("%"))
    except InvalidOperation:
        return text
    if number.is_finite() and number.copy_abs() > sys.float_info.max:
        raise ValueError("is too large for a floating-point number")
    return int(number) if text.isdecimal() else float(number / (100 if text.endswith("%") else 1))


def parse_sequence(
    value: Any, accepts_scalar: bool, thousands_pattern: re.Pattern[str] | None = None
) -> Any:
    """Text, or a list of texts, as a list of numbers.

    If the field `accepts_scalar`, text that also reads as one number is refused as ambiguous.
    """
    if isinstance(value, str):
        text = _strip_text(value)
        if text in _NULL_WORDS:
            return None
        if accepts_scalar and _ONE_LOCALIZED_NUMBER.fullmatch(text):
            raise ValueError(f"is ambiguous between one number and a range; {_SEQUENCE_REMEDY}")
        text = text.strip("[]() ,")
        value = re.split(r"\s*[,;]\s*|\s+", text)
        if len(fields := re.split(r"\s*;\s*|,?\s+", text)) > 1 and any(
            map(_ONE_LOCALIZED_NUMBER.fullmatch, fields)
        ):
            raise ValueError(f"a comma is ambiguous; {_SEQUENCE_REMEDY}")
    if not isinstance(value, list | tuple):
        return value
    if any(isinstance(item, str) and re.match(r"0\d", item) for item in value[1:]):  # as in [0,01]
        raise ValueError(f"an item with a leading zero is ambiguous; {_SEQUENCE_REMEDY}")
    return [parse_scalar(item, thousands_pattern) for item in value]


def read_assignments(
    assignments: Iterable[str], known_names: Collection[str] = ()
) -> dict[str, Any]:
    """From texts such as `sigma=0.4`."""
    parts = [text.partition("=") for text in assignments]
    for name, sign, _ in parts:
        if not sign:
            raise ValueError(f"a parameter is set as NAME=VALUE, not {name!r}")
    return normalize_names(((name, value) for name, _, value in parts), known_names)


def read_file(path: Path, known_names: Collection[str] = ()) -> dict[str, Any]:
    """From a YAML mapping. Scalars stay text, since YAML would read 010 as 8 and 1e-1 as a word."""
    try:
        loader = yaml.BaseLoader(path.read_bytes())
        node = loader.get_single_node()
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None
    if node is None:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise ValueError(
            f"{path} must hold lines such as 'sigma: 0.4', with a space after the colon"
        )
    pairs = loader.construct_pairs(node, deep=True)
    return normalize_names(((str(name), value) for name, value in pairs), known_names)
