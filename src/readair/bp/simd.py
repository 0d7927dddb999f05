"""Fixed-width vectors for the kernels. LLVM maps them to the SIMD registers of the processor.

LLVM vectorizes only innermost loops, so it cannot keep the sums of a matrix product in registers, or transpose a tile.
These functions can be called only from compiled code. They require C-contiguous matrices and do not check bounds.

numba invalidates a cached kernel only when the kernel's file changes. After editing this file, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

TILE_SIZE = 8  # A power of two.

_FASTMATH_FLAGS = ("contract", "reassoc")
_LANE_INDEX_TYPE = ir.IntType(32)


class _VectorType(types.Type):
    """The numba type of `lane_count` numbers of `dtype`."""

    def __init__(self, dtype: Any, lane_count: int) -> None:
        """Name the type, because numba compares types by name."""
        self.dtype = dtype
        self.lane_count = lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The representation of `_VectorType` as an LLVM vector."""

    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        """Build the LLVM type."""
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        llvm_type = ir.VectorType(element_type, vector_type.lane_count)
        super().__init__(manager, vector_type, llvm_type)  # type: ignore[no-untyped-call]


def _define_intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` a numba intrinsic, to which a constant argument is passed as a literal type."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(function))


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    """Emit the address of `array[indices]`."""
    structure = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, structure, indices)


def _emit_load(builder: Any, pointer: Any, lane_count: int) -> Any:
    """Emit an unaligned load of `lane_count` elements."""
    vector_type = ir.VectorType(pointer.type.pointee, lane_count)
    return builder.load(builder.bitcast(pointer, vector_type.as_pointer()), align=1)


def _emit_store(builder: Any, vector: Any, pointer: Any) -> None:
    """Emit an unaligned store of `vector`."""
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


def _emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Emit the selection of `lanes` from the concatenation of two vectors."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_LANE_INDEX_TYPE, len(lanes)), lanes))


@_define_intrinsic
def broadcast(typing_context: Any, value: Any, lane_count: Any) -> Any:
    """Return a vector that has `value` in each of a constant number of lanes."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Set lane 0, and copy it to the others."""
        undefined = context.get_value_type(signature.return_type)(ir.Undefined)
        vector = builder.insert_element(undefined, arguments[0], _LANE_INDEX_TYPE(0))
        return _emit_shuffle(builder, vector, vector, [0] * lane_count.literal_value)

    return _VectorType(value, lane_count.literal_value)(value, lane_count), generate_code


@_define_intrinsic
def load(typing_context: Any, matrix: Any, row: Any, column: Any, lane_count: Any) -> Any:
    """Return `matrix[row, column : column + lane_count]` as a vector, for a constant `lane_count`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit the load."""
        return _emit_load(builder, _emit_pointer(context, builder, matrix, *arguments[:3]), lane_count.literal_value)

    vector_type = _VectorType(matrix.dtype, lane_count.literal_value)
    return vector_type(matrix, types.intp, types.intp, lane_count), generate_code


@_define_intrinsic
def store(typing_context: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` to `matrix[row]`, starting at `column`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """Emit the store."""
        _emit_store(builder, arguments[3], _emit_pointer(context, builder, matrix, *arguments[:3]))

    return types.void(matrix, types.intp, types.intp, vector), generate_code


@_define_intrinsic
def add_product(typing_context: Any, totals: Any, left: Any, right: Any) -> Any:
    """Return `totals + left * right` for three vectors of one type."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit a multiplication and an addition, which LLVM fuses if the processor can."""
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:], flags=_FASTMATH_FLAGS), flags=_FASTMATH_FLAGS)

    return totals(totals, left, right), generate_code


@_define_intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`, whose lane count is a power of two."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Add the two halves until one lane remains."""
        (totals,) = arguments
        while half := totals.type.count // 2:
            halves = [_emit_shuffle(builder, totals, totals, list(range(start, start + half))) for start in (0, half)]
            totals = builder.fadd(*halves)
        return builder.extract_element(totals, _LANE_INDEX_TYPE(0))

    return vector.dtype(vector), generate_code


@_define_intrinsic
def gather_tile(typing_context: Any, source: Any, indices: Any, start: Any, column: Any, destination: Any) -> Any:
    """Copy `source[indices[start:], column:].T` to `destination[column:, start:]`, limited to a square of TILE_SIZE."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """Load the rows, swap their off-diagonal blocks of each size, and store them."""
        source_value, indices_value, start_value, column_value, destination_value = arguments
        lanes = range(TILE_SIZE)
        rows = []
        for lane in lanes:
            position = builder.add(start_value, start_value.type(lane))
            index = builder.load(_emit_pointer(context, builder, indices, indices_value, position))
            pointer = _emit_pointer(context, builder, source, source_value, index, column_value)
            rows.append(_emit_load(builder, pointer, TILE_SIZE))
        size = TILE_SIZE
        while size := size // 2:
            upper_lanes = [lane + TILE_SIZE - size if lane & size else lane for lane in lanes]
            rows = [
                _emit_shuffle(builder, rows[i & ~size], rows[i | size], [lane + (i & size) for lane in upper_lanes])
                for i in lanes
            ]
        for lane, vector in enumerate(rows):
            row = builder.add(column_value, column_value.type(lane))
            pointer = _emit_pointer(context, builder, destination, destination_value, row, start_value)
            _emit_store(builder, vector, pointer)

    return types.void(source, indices, types.intp, types.intp, destination), generate_code
