"""The file format of solutions and stored runs: a NumPy .npz of plain arrays and one JSON text."""

import io
import json
import lzma
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import BadZipFile, ZipFile

import numpy as np

FORMAT = 2  # the version that is written; every earlier version is read too

# zipfile reports a corrupt flag or method as RuntimeError, and a corrupt bzip2 stream as OSError.
_PARSE_ERRORS = (
    BadZipFile, EOFError, KeyError, OSError, OverflowError, RuntimeError, TypeError, ValueError,
    lzma.LZMAError, zlib.error,
)  # fmt: skip


class Contents(NamedTuple):
    """A file's JSON header, which includes its `format` version, and its arrays by name."""

    details: dict[str, Any]
    arrays: dict[str, np.ndarray]


class DamagedFile(ValueError):
    @classmethod
    def from_error(cls, path: str | Path, error: Exception) -> Self:
        cause = f"entry {error} is missing" if isinstance(error, KeyError) else error
        return cls(f"{path} is damaged, or is not a saved solution: {cause}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which atomically replaces `path` on success."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the directory {path.parent} does not exist")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename != str(partial):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps({"format": FORMAT, **header}, allow_nan=False).encode()
    contents: dict[str, Any] = {"header": np.frombuffer(text, np.uint8), **arrays}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **contents)
        file.flush()
        os.fsync(file.fileno())


def _parse_arrays(data: bytes) -> dict[str, np.ndarray]:
    """Each member is read to its end before it is parsed, so that its CRC is always verified."""
    with ZipFile(io.BytesIO(data)) as file:
        members = file.infolist()
        # zipfile ignores this field of the end record, and a corrupt length can hide a member.
        expected_count = int.from_bytes(data[: len(data) - len(file.comment)][-12:-10], "little")
        if len(members) != expected_count:
            raise BadZipFile(f"it lists {len(members)} members, expected {expected_count}")
        return {
            member.filename.removesuffix(".npy"): np.lib.format.read_array(
                io.BytesIO(file.read(member)), allow_pickle=False
            )
            for member in members
        }


def read(path: Path) -> Contents:
    data = path.read_bytes()
    try:
        arrays = _parse_arrays(data)
        header = json.loads(arrays.pop("header").tobytes())
        is_newer = header["format"] > FORMAT
    except _PARSE_ERRORS as error:
        raise DamagedFile.from_error(path, error) from error
    if is_newer:
        raise ValueError(f"{path} has format {header['format']}, which needs a newer optionpde")
    return Contents(header, arrays)
