"""A row of float32 as one value that kernels add and multiply. This is the only file that speaks LLVM.

LLVM splits the value into the vector registers of whatever CPU it compiles for (AVX-512, AVX2, NEON). The width
is part of the array's dtype (see `as_rows`), so Numba compiles and caches one version of a kernel per width.

Where an operation takes `array, index`, it works on that record's `lanes`; or on a plain array's 16 numbers from
`index` on; or on the whole of an array that is a field of a record. No operation checks bounds.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from w2v_stream.native.arrays import CACHE_LINE, Floats, Records, aligned_zeros
from w2v_stream.native.jit import FAST_MATH

Lanes = Any  # a row inside a kernel; it has no Python counterpart
REGISTER = 16
_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def padded(width: int) -> int:
    """The width rounded up to whole registers, which are whole cache lines too."""
    return -(-width // REGISTER) * REGISTER


def padded_copy(matrix: Floats) -> Floats:
    """An aligned copy whose rows are filled up with zeros to the padded width."""
    copy = aligned_zeros((len(matrix), padded(matrix.shape[1])), np.float32)
    copy[:, : matrix.shape[1]] = matrix
    return copy


def row_type(width: int) -> np.dtype[Any]:
    return np.dtype([("lanes", np.float32, (width,))])


def as_rows(matrix: Floats) -> Records:
    """A view of a C-contiguous matrix for `load` and `store`. Any records that begin with `lanes` serve as well."""
    return matrix.view(row_type(matrix.shape[1])).reshape(len(matrix))


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")

    @property
    def parts(self) -> int:
        """LLVM handles a vector whose width is no power of two lane by lane, so such a row is held in registers."""
        return self.width // REGISTER if self.width & (self.width - 1) else 1


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(ir.VectorType(_FLOAT, lanes.width // lanes.parts), lanes.parts))


class _Place(NamedTuple):
    address: Any
    width: int
    element_bytes: int

    def read(self, builder: Any, kind: Any) -> Any:
        return builder.load(builder.bitcast(self.address, kind.as_pointer()), align=1)


def _row_in(array: Any, *_: Any) -> _Lanes:
    array = array.dtype.typeof("lanes") if isinstance(array.dtype, types.Record) else array
    return _Lanes(array.shape[0] if isinstance(array, types.NestedArray) else REGISTER)


def _row_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _operands(context: Any, builder: Any, kinds: Any, values: Any, row: Any, part: int) -> list[Any]:
    """For one part of a row. An array and the index after it become a place; a number beside a row fills a row."""
    width = row.width // row.parts if row else 0
    values = [
        builder.extract_value(v, part) if isinstance(k, _Lanes) else v for k, v in zip(kinds, values, strict=True)
    ]
    if isinstance(array := kinds[0], types.Array):
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(start, [context.cast(builder, values[1], kinds[1], types.intp)])
        address = builder.gep(builder.bitcast(address, _FLOAT.as_pointer()), [_INT(part * width)])
        width = width or (0 if isinstance(array.dtype, types.Record) else _row_in(array).width)
        return [_Place(address, width, context.get_abi_sizeof(start.type.pointee)), *values[2:]]
    return [
        value if isinstance(kind, _Lanes) else _fill(builder, context.cast(builder, value, kind, types.float32), width)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _lowered(
    context: Any,
    builder: Any,
    generate: Callable[..., Any],
    returns: Any,
    kinds: Any,
    values: Any,
    adds_up: bool = False,
) -> Any:
    """Generate the code for each part of a row; or once, for the sum of the parts, where the row is added up."""
    row = _row_among(*kinds, returns)
    parts = [_operands(context, builder, kinds, values, row, part) for part in range(row.parts if row else 1)]
    if adds_up:
        parts = [[reduce(partial(builder.fadd, flags=FAST_MATH), (operands[0] for operands in parts))]]
    results = [generate(builder, *operands) for operands in parts]
    if isinstance(returns, _Lanes):
        return cgutils.pack_array(builder, results)
    if len(results) > 1 and returns != types.void:
        raise NotImplementedError(f"{generate.__name__} needs a width that is a power of two")
    return results[0]


def _operation(result: Any, adds_up: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function for kernels from a generator of LLVM code. `result` is its type, or a function to find it."""

    def define(generate: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            def lower(context: Any, builder: Any, _: Any, packed: Any) -> Any:
                return _lowered(
                    context, builder, generate, returns, kinds, cgutils.unpack_tuple(builder, packed[0]), adds_up
                )

            returns = result if isinstance(result, types.Type) else result(*kinds)
            return returns(types.StarArgTuple.from_types(kinds)), lower

        typer.__name__ = generate.__name__
        return intrinsic(typer)

    return define


def _pick(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes)))


def _fill(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(number.type, width), None), number, _INT(0))
    return _pick(builder, first, first, [0] * width)


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}"), values, fastmath=flags)


def _as_bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), _LONG)


def _folded(builder: Any, row: Any) -> Any:
    width = min(row.type.count, REGISTER)
    folded, *rest = (_pick(builder, row, row, range(at, at + width)) for at in range(0, row.type.count, width))
    for part in rest:
        folded = builder.fadd(folded, part, flags=FAST_MATH)
    return folded


@_operation(_row_in)
def load(builder: Any, place: _Place) -> Any:
    """An array of uint16 is converted."""
    if place.element_bytes == 2:
        whole = place.read(builder, ir.VectorType(ir.IntType(16), place.width))
        return builder.uitofp(whole, ir.VectorType(_FLOAT, place.width))
    return place.read(builder, ir.VectorType(_FLOAT, place.width))


@_operation(types.void)
def store(builder: Any, place: _Place, row: Any) -> None:
    builder.store(row, builder.bitcast(place.address, row.type.as_pointer()), align=1)


@_operation(_row_in)
def blank(builder: Any, place: _Place) -> Any:
    """Zeros, as wide as `load` would give."""
    return ir.Constant(ir.VectorType(_FLOAT, place.width), None)


@_operation(types.void)
def prefetch(builder: Any, place: _Place) -> None:
    """Start to fetch an element of any array into the cache."""
    start = builder.bitcast(place.address, ir.IntType(8).as_pointer())
    for offset in range(0, place.element_bytes, CACHE_LINE):
        _call(builder, "prefetch.p0", ir.VoidType(), builder.gep(start, [_INT(offset)]), _INT(0), _INT(3), _INT(1))


@_operation(types.uint64)
def word(builder: Any, place: _Place) -> Any:
    """Eight bytes as one number."""
    return place.read(builder, _LONG)


@_operation(types.int64)
def bits_equal(builder: Any, place: _Place, number: Any) -> Any:
    """For an int32 array: bit n says whether its n-th element is `number`."""
    wanted = _fill(builder, builder.trunc(number, _INT), place.width)
    return _as_bits(builder, builder.icmp_signed("==", place.read(builder, wanted.type), wanted))


@_operation(types.int64)
def bits_above(builder: Any, left: Any, right: Any) -> Any:
    """Bit n says whether `left` exceeds `right` in lane n."""
    return _as_bits(builder, builder.fcmp_ordered(">", left, right))


@_operation(_row_among)
def if_above(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@_operation(types.float32, adds_up=True)
def total(builder: Any, row: Any) -> Any:
    row = _folded(builder, row)
    return _call(builder, f"vector.reduce.fadd.v{row.type.count}f32", _FLOAT, _FLOAT(-0.0), row, flags=("reassoc",))


@_operation(_Lanes(REGISTER), adds_up=True)
def fold(builder: Any, row: Any) -> Any:
    """16 numbers with the same total."""
    return _folded(builder, row)


@_operation(_Lanes(REGISTER))
def totals(builder: Any, place: _Place) -> Any:
    """The totals of 16 runs of 16 numbers, in a third of the instructions that 16 calls of `total` take."""
    block = place.read(builder, ir.VectorType(_FLOAT, REGISTER**2))
    rows = [_pick(builder, block, block, range(at, at + REGISTER)) for at in range(0, REGISTER**2, REGISTER)]
    even, odd = range(0, 2 * REGISTER, 2), range(1, 2 * REGISTER, 2)
    while len(rows) > 1:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [builder.fadd(_pick(builder, *pair, even), _pick(builder, *pair, odd)) for pair in pairs]
    return rows[0]


@_operation(_row_among)
def twice(builder: Any, row: Any) -> Any:
    """The first half of the row, with each number repeated."""
    return _pick(builder, row, row, [lane // 2 for lane in range(row.type.count)])


@_operation(types.float32)
def least(builder: Any, row: Any) -> Any:
    return _call(builder, f"vector.reduce.fmin.v{row.type.count}f32", _FLOAT, row, flags=("nnan", "nsz"))


@_operation(_row_among)
def sqrt(builder: Any, row: Any) -> Any:
    return _call(builder, f"sqrt.v{row.type.count}f32", row.type, row)


@_operation(_row_among)
def floor(builder: Any, row: Any) -> Any:
    return _call(builder, f"floor.v{row.type.count}f32", row.type, row)


@_operation(_row_among)
def from_bits(builder: Any, row: Any) -> Any:
    """The floats whose bit patterns are these whole numbers."""
    return builder.bitcast(builder.fptosi(row, ir.VectorType(_INT, row.type.count)), row.type)


@_operation(_row_among)
def to_bits(builder: Any, row: Any) -> Any:
    return builder.sitofp(builder.bitcast(row, ir.VectorType(_INT, row.type.count)), row.type)


@intrinsic  # type: ignore[untyped-decorator]
def short_loop(_: Any) -> Any:
    """No code. It keeps LLVM from unrolling or vectorising the loop around it, which a few turns would not repay."""

    def lower(context: Any, builder: Any, *_: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), lower


def _define_arithmetic(symbol: Any, instruction: str) -> None:
    def generate(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=FAST_MATH)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lowered(context, builder, generate, signature.return_type, signature.args, values)

    type_callable(symbol)(lambda _: lambda left, right: _row_among(left, right))
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(symbol, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)
