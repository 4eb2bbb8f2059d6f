"""A row of float32 as one value that kernels add and multiply. This is the only file that speaks LLVM.

LLVM splits the value into the vector registers of whatever CPU it compiles for (AVX-512, AVX2, NEON). The width
is part of the array's dtype (see `as_rows`), so Numba compiles and caches one version of a kernel per width.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from w2v_stream.native.arrays import CACHE_LINE, Floats, Records
from w2v_stream.native.jit import FAST_MATH

Lanes = Any  # a row inside a kernel; it has no Python counterpart
REGISTER = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def padded(width: int) -> int:
    """The width rounded up to whole registers, which are whole cache lines too."""
    return -(-width // REGISTER) * REGISTER


def row_type(width: int) -> np.dtype[Any]:
    return np.dtype([("lanes", np.float32, (width,))])


def as_rows(matrix: Floats) -> Records:
    """A view of a C-contiguous matrix for `load` and `store`. Any records that begin with `lanes` serve as well."""
    return matrix.view(row_type(matrix.shape[1])).reshape(len(matrix))


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _operation(result: Callable[..., Any], emit: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels: `result` maps argument types to its type, `emit(builder, *values)` generates it."""

    def typer(_: Any, *arguments: Any) -> Any:
        (arguments,) = arguments if len(arguments) == 1 and isinstance(arguments[0], tuple) else (arguments,)

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            return emit(builder, *_operands(context, builder, arguments, values))

        return result(*arguments)(types.StarArgTuple.from_types(arguments)), generate

    typer.__qualname__ = typer.__name__ = emit.__name__
    return intrinsic(typer)  # type: ignore[no-any-return]


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """An array and the index after it become the element's address; a number beside a row fills a row."""
    if isinstance(kinds[0], types.Array):
        start = context.make_array(kinds[0])(context, builder, values[0]).data
        address = builder.gep(start, [context.cast(builder, values[1], kinds[1], types.intp)])
        return [_Element(address, kinds[0].dtype, context.get_abi_sizeof(start.type.pointee)), *values[2:]]
    width = _widest(*kinds).width
    return [
        value if isinstance(kind, _Lanes) else _spread(builder, context.cast(builder, value, kind, types.float32), width)
        for kind, value in zip(kinds, values, strict=True)
    ]


class _Element:
    def __init__(self, address: Any, dtype: Any, size: int) -> None:
        self.address, self.dtype, self.size = address, dtype, size

    def pointer(self, builder: Any, pointee: Any) -> Any:
        return builder.bitcast(self.address, pointee.as_pointer())


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _width_of(dtype: Any) -> int:
    return int(dtype.typeof("lanes").shape[0]) if isinstance(dtype, types.Record) else REGISTER


def _pick(builder: Any, row: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(row, row, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _spread(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(number.type, width), None), number, _INT(0))
    return _pick(builder, first, [0] * width)


def _call(builder: Any, name: str, result: Any, *values: Any, fastmath: tuple[str, ...] = ()) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}"), values, fastmath=fastmath)


def _load(builder: Any, element: _Element) -> Any:
    return builder.load(element.pointer(builder, ir.VectorType(_FLOAT, _width_of(element.dtype))), align=4)


def _store(builder: Any, element: _Element, row: Any) -> None:
    builder.store(row, element.pointer(builder, row.type), align=4)


def _prefetch(builder: Any, element: _Element) -> None:
    for offset in range(0, element.size, CACHE_LINE):
        line = builder.gep(element.pointer(builder, ir.IntType(8)), [_INT(offset)])
        _call(builder, "prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))


def _word(builder: Any, element: _Element) -> Any:
    return builder.load(element.pointer(builder, ir.IntType(64)), align=1)


def _total(builder: Any, row: Any) -> Any:
    width = min(row.type.count, REGISTER)
    folded, *rest = (_pick(builder, row, list(range(at, at + width))) for at in range(0, row.type.count, width))
    for part in rest:
        folded = builder.fadd(folded, part, flags=FAST_MATH)
    return _call(builder, f"vector.reduce.fadd.v{width}f32", _FLOAT, _FLOAT(-0.0), folded, fastmath=FAST_MATH)


def _if_above(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


def _bits_above(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(left.type.count))
    return builder.zext(bits, ir.IntType(64))


def _sqrt(builder: Any, row: Any) -> Any:
    return _call(builder, f"sqrt.v{row.type.count}f32", row.type, row)


def _floor(builder: Any, row: Any) -> Any:
    return _call(builder, f"floor.v{row.type.count}f32", row.type, row)


def _from_bits(builder: Any, row: Any) -> Any:
    return builder.bitcast(builder.fptosi(row, ir.VectorType(_INT, row.type.count)), row.type)


def _to_bits(builder: Any, row: Any) -> Any:
    return builder.sitofp(builder.bitcast(row, ir.VectorType(_INT, row.type.count)), row.type)


def _blank(builder: Any, element: _Element) -> Any:
    return ir.Constant(ir.VectorType(_FLOAT, _width_of(element.dtype)), None)


# load(rows, index) and store(rows, index, row); on a flat float32 array they move the 16 numbers from `index` on.
load = _operation(lambda array, _: _Lanes(_width_of(array.dtype)), _load)
store = _operation(lambda *_: types.void, _store)
blank = _operation(lambda array, _: _Lanes(_width_of(array.dtype)), _blank)  # as `load`, but zeros
prefetch = _operation(lambda *_: types.void, _prefetch)  # prefetch(array, index): start fetching that element
word = _operation(lambda *_: types.uint64, _word)  # word(bytes, index): the eight bytes from `index` on
total = _operation(lambda _: types.float32, _total)
if_above = _operation(_widest, _if_above)  # if_above(a, b, x, y): x in the lanes where a > b, else y
bits_above = _operation(lambda *_: types.int64, _bits_above)  # bits_above(a, b): bit n says whether a > b in lane n
sqrt = _operation(_widest, _sqrt)
floor = _operation(_widest, _floor)
from_bits = _operation(_widest, _from_bits)  # the floats whose bit patterns are these whole numbers
to_bits = _operation(_widest, _to_bits)


def _define_arithmetic(symbol: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature.args, values), flags=FAST_MATH)

    type_callable(symbol)(lambda _: lambda left, right: _widest(left, right))
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(symbol, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)
