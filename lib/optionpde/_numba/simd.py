"""A SIMD value for numba: a short vector of numbers, held in a few registers.

The kernels' rows are too short for BLAS to pay, and LLVM's loop vectoriser does not keep a block of
a matrix product in registers. With this type a kernel states its register blocks itself, and still
reads as arithmetic. Networks work on *rows* of a tile of points, and finite differences on *strips*
of eight nodes. Every array that these functions touch is C-contiguous, and none is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, njit, types
from numba.core import cgutils, config
from numba.extending import models, overload, register_model

from optionpde._numba.jit import compiled


def _register_file() -> tuple[int, int]:
    """Bytes in a register, and registers in a row, such that five rows fit the register file."""
    named = config.CPU_FEATURES  # type: ignore[attr-defined]
    features = (binding.get_host_cpu_features().flatten() if named is None else named).split(",")
    if "+avx512f" in features:
        return 64, 4
    return (32, 2) if "+avx" in features else (16, 4)


REGISTER_BYTES, REGISTERS = _register_file()
ROW_BYTES = REGISTER_BYTES * REGISTERS
STRIP = 8
_INDEX = ir.IntType(32)

# For kernels that allocate nothing, where reference counting (_nrt) would be pure overhead.
kernel = compiled(nogil=True, error_model="numpy", _nrt=False)
inline = njit(inline="always", error_model="numpy")
intrinsic: Any = extending.intrinsic  # its stub keeps the context argument, which no caller passes


def tile_points(dtype: np.dtype) -> int:
    """How many points a tile holds at this precision."""
    return ROW_BYTES // dtype.itemsize


def zero_rows(count: int, dtype: np.dtype) -> np.ndarray:
    """Rows of zeros that start on a cache line: a register that straddles two loads twice."""
    raw = np.zeros(count * ROW_BYTES + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + count * ROW_BYTES].view(dtype).reshape(count, tile_points(dtype))


class Lanes(types.Type):
    def __init__(self, dtype: types.Float, count: int | None = None) -> None:
        self.dtype, self.count = dtype, count or ROW_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype} x {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if kind == lanes:
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    return _shuffle(
        builder, builder.insert_element(empty, scalar, _INDEX(0)), empty, [0] * lanes.count
    )


def _address(context: Any, builder: Any, signature: Any, args: Any, pieces: int = 1) -> Any:
    """Where row `args[1]` of array `args[0]` starts, as a pointer to one of its `pieces` parts."""
    rows = signature.args[0]
    element = context.get_value_type(rows.dtype)
    piece = ir.VectorType(element, Lanes(rows.dtype).count // pieces)
    start = builder.bitcast(
        context.make_array(rows)(context, builder, args[0]).data, piece.as_pointer()
    )
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(start, [builder.mul(row, row.type(pieces))], inbounds=True)


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> Any:
    """`rows[row]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes(rows.dtype)(rows, row), build


@intrinsic
def store(typing: Any, rows: Any, row: Any, value: Any) -> Any:
    """`rows[row] = value`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        filled = _as_lanes(context, builder, args[2], value, Lanes(rows.dtype))
        builder.store(filled, _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(rows, row, value), build


@intrinsic
def zeros(typing: Any, rows: Any) -> Any:
    """A row of zeros at the precision of `rows`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(rows.dtype)(rows), build


@intrinsic
def gather(typing: Any, rows: Any, row: Any, register: Any, step: Any) -> Any:
    """One register from each of rows `row`, `row + step`, ...; with step 0, the same repeated."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(_address(context, builder, signature, args, REGISTERS), [args[2]])
        strides = [builder.mul(args[3], args[3].type(k * REGISTERS)) for k in range(REGISTERS)]
        parts = [builder.load(builder.gep(first, [stride]), align=4) for stride in strides]
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            parts = [
                _shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    return Lanes(rows.dtype)(rows, row, types.intp, types.intp), build


def _elementwise(emit: Callable[..., Any]) -> Any:
    """A function of two rows, either of which may be a number."""

    @intrinsic
    def function(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

        return lanes(left, right), build

    return function


def _define(instruction: str, *symbols: Any) -> None:
    # "contract" fuses multiply-adds and, unlike fast-math, leaves NaN alone.
    function = _elementwise(lambda ir_, a, b: getattr(ir_, instruction)(a, b, flags=["contract"]))

    def apply(left: Any, right: Any) -> Any:
        return function(left, right)

    def choose(left: Any, right: Any) -> Any:
        return apply if isinstance(left, Lanes) or isinstance(right, Lanes) else None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)

# A NaN in the first argument comes through both.
at_most = _elementwise(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", b, a), b, a))
at_least = _elementwise(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", b, a), b, a))


@intrinsic
def register_sum(typing: Any, rows: Any, register: Any) -> Any:
    """The sum over one register, counting registers from the start of the array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(context, builder, signature, [args[0], cgutils.intp_t(0)], REGISTERS)
        value = builder.load(builder.gep(start, [args[1]]), align=4)
        while (count := value.type.count) > 1:
            low, high = list(range(count // 2)), list(range(count // 2, count))
            value = builder.fadd(*(_shuffle(builder, value, value, half) for half in (low, high)))
        return builder.extract_element(value, _INDEX(0))

    return rows.dtype(rows, types.intp), build


def _strip_address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(start, context.get_value_type(Lanes(kind.dtype, STRIP)).as_pointer())


@intrinsic
def strip(typing: Any, array: Any, at: Any) -> Any:
    """`array.flat[at : at + STRIP]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_strip_address(context, builder, array, *args), align=8)

    return Lanes(array.dtype, STRIP)(array, types.intp), build


@intrinsic
def put_strip(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """`array.flat[at : at + STRIP] = value`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _strip_address(context, builder, array, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, value), build


@intrinsic
def transpose(
    typing: Any, source: Any, at: Any, step: Any, target: Any, to: Any, target_step: Any
) -> Any:
    """Copy the square of strips at `at`, `at + step`, ... to `target`, rows becoming columns."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def addresses(kind: Any, array: Any, first: Any, stride: Any) -> list[Any]:
            starts = [builder.add(first, builder.mul(stride, stride.type(k))) for k in range(STRIP)]
            return [_strip_address(context, builder, kind, array, start) for start in starts]

        rows = [builder.load(address, align=8) for address in addresses(source, *args[:3])]
        for bit in (1, 2, 4):  # swap this bit of the row's number with that of the column's
            low = [k - bit + STRIP if k & bit else k for k in range(STRIP)]
            high = [k + STRIP if k & bit else k + bit for k in range(STRIP)]
            rows = [
                _shuffle(builder, rows[k & ~bit], rows[k | bit], high if k & bit else low)
                for k in range(STRIP)
            ]
        for row, address in zip(rows, addresses(target, *args[3:]), strict=True):
            builder.store(row, address, align=8)
        return context.get_dummy_value()

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), build
