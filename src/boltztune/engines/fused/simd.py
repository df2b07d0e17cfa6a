"""Explicit SIMD vectors for Numba. All LLVM code of the project is in this module.

A ``Vector`` is ``count`` native registers of float32 or uint32. It is a tuple of registers, not
one wide LLVM vector, which would spill. Arithmetic works as in NumPy: scalars are spread over the
lanes. Memory is addressed by flat element offsets, with no bounds checks.
"""

import math
import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

TARGET = cpu_target.target_context.codegen().magic_tuple()  # the system, the CPU, its features
_FEATURES = TARGET[2]
LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

Typed = tuple[Any, Callable[..., Any]]  # what an intrinsic returns: a signature and its code


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        self.register = _FLOATS if element == types.float32 else _INTEGERS
        super().__init__(f"Vector({element}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.register, vector.count))


def _indices(values: Any) -> Any:
    return ir.Constant(_INTEGERS, list(values))


def _registers(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> list[Any]:
    if isinstance(given, Vector):
        return cgutils.unpack_tuple(builder, value, given.count)
    scalar = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(ir.Constant(wanted.register, ir.Undefined), scalar, _I32(0))
    return [builder.shuffle_vector(first, first, _indices([0] * LANES))] * wanted.count


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanewise(operands: tuple[Any, ...], emit: Callable[..., Any], element: Any = None) -> Typed:
    """Type and generate ``emit(builder, *registers)`` for each register of the operands."""
    vector = next(operand for operand in operands if isinstance(operand, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        columns = [_registers(context, builder, value, given, vector) for value, given in pairs]
        return cgutils.pack_array(
            builder, [emit(builder, *row) for row in zip(*columns, strict=True)]
        )

    return Vector(element or vector.element, vector.count)(*operands), generate


def _define_operator(symbol: Any, for_floats: str, for_integers: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, for_floats if a.type == _FLOATS else for_integers)(a, b)

    apply = intrinsic(lambda _, a, b: _lanewise((a, b), emit))

    @overload(symbol, jit_options={"forceinline": True, "no_cfunc_wrapper": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "udiv")
_define_operator(operator.xor, "", "xor")
_define_operator(operator.lshift, "", "shl")
_define_operator(operator.rshift, "", "lshr")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """``a * b + c``, in one instruction where the processor has it."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return _lanewise((a, b, c), lambda builder, *abc: _call(builder, name, _FLOATS, *abc))


@intrinsic
def _sqrt(_: Any, x: Any) -> Typed:
    return _lanewise((x,), lambda builder, x: _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, x))


@overload(math.sqrt, jit_options={"forceinline": True, "no_cfunc_wrapper": True})
def _(x):  # type: ignore[no-untyped-def]
    if isinstance(x, Vector):
        return lambda x: _sqrt(x)


@intrinsic
def clamp(_: Any, x: Any, low: Any, high: Any) -> Typed:
    def emit(builder: Any, x: Any, low: Any, high: Any) -> Any:
        x = builder.select(builder.fcmp_ordered(">", x, low), x, low)
        return builder.select(builder.fcmp_ordered("<", x, high), x, high)

    return _lanewise((x, low, high), emit)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Typed:
    return _lanewise(
        (a, b), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@intrinsic
def rough_reciprocal(_: Any, x: Any) -> Typed:
    """``1 / x`` to a relative 6e-5 or better. The estimate of AVX2 is too rough for a gradient."""

    def emit(builder: Any, x: Any) -> Any:
        if LANES == 16:
            every_lane = ir.IntType(16)(-1)
            return _call(builder, "llvm.x86.avx512.rcp14.ps.512", _FLOATS, x, x, every_lane)
        return builder.fdiv(ir.Constant(_FLOATS, [1.0] * LANES), x)

    return _lanewise((x,), emit)


def _regrouped(x: Vector, count: int, emit: Callable[[Any, list[Any]], list[Any]]) -> Typed:
    """Type and generate ``emit(builder, registers)``, which returns ``count`` registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, emit(builder, cgutils.unpack_tuple(builder, values[0])))

    return Vector(x.element, count)(x), generate


@intrinsic
def product_of_registers(_: Any, x: Any) -> Typed:
    """One register, with each lane's product over a power of 2 of registers."""

    def emit(builder: Any, registers: list[Any]) -> list[Any]:
        while len(registers) > 1:
            registers = list(map(builder.fmul, registers[::2], registers[1::2]))
        return registers

    return _regrouped(x, 1, emit)


@intrinsic
def is_less(_: Any, a: Any, b: Any) -> Typed:
    """1.0 in the lanes where ``a < b``, else 0.0."""
    return _lanewise(
        (a, b), lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), _FLOATS)
    )


@intrinsic
def mark_nonzero(_: Any, marks: Any, x: Any, bit: Any) -> Typed:
    """``marks | bit`` in the lanes where ``x`` is not zero."""

    def emit(builder: Any, marks: Any, x: Any, bit: Any) -> Any:
        nonzero = builder.fcmp_unordered("!=", x, ir.Constant(_FLOATS, None))
        return builder.select(nonzero, builder.or_(marks, bit), marks)

    return _lanewise((marks, x, bit), emit)


@intrinsic
def as_bits(_: Any, x: Any) -> Typed:
    return _lanewise((x,), lambda builder, x: builder.bitcast(x, _INTEGERS), types.uint32)


@intrinsic
def from_bits(_: Any, x: Any) -> Typed:
    return _lanewise((x,), lambda builder, x: builder.bitcast(x, _FLOATS), types.float32)


@intrinsic
def nonzero_mask(_: Any, x: Any) -> Typed:
    """A word with one bit for each of at most 64 lanes, set where ``x`` is not zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _I64(0)
        for position, register in enumerate(cgutils.unpack_tuple(builder, values[0])):
            nonzero = builder.fcmp_unordered("!=", register, ir.Constant(_FLOATS, None))
            bits = builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), _I64)
            mask = builder.or_(mask, builder.shl(bits, _I64(position * LANES)))
        return mask

    return types.int64(x), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Typed:
    """The position of the lowest set bit of a word that is not zero."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@intrinsic
def total(_: Any, x: Any) -> Typed:
    """The sum of all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, *others = cgutils.unpack_tuple(builder, values[0])
        for register in others:
            sums = builder.fadd(sums, register)
        for level in range(LANES.bit_length() - 1):
            partners = _indices(lane ^ (1 << level) for lane in range(LANES))
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _I32(0))

    return types.float32(x), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Typed:
    vector = Vector(types.float32, count.literal_value)
    return vector(count), lambda context, *_: context.get_constant_null(vector)


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, count: Any) -> Typed:
    """0, 1, 2, ... over ``count`` registers."""
    vector = Vector(types.uint32, count.literal_value)
    registers = [_indices(range(k * LANES, (k + 1) * LANES)) for k in range(vector.count)]
    return vector(count), lambda _, builder, *__: cgutils.pack_array(builder, registers)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [offset])


def _slot(builder: Any, address: Any, register: Any, position: int) -> Any:
    return builder.gep(builder.bitcast(address, register.as_pointer()), [_I64(position)])


@intrinsic
def peek(_: Any, array: Any, offset: Any) -> Typed:
    """One element, by its flat offset."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values))

    return array.dtype(array, types.intp), generate


@intrinsic
def poke(_: Any, array: Any, offset: Any, value: Any) -> Typed:
    """Set one element, by its flat offset."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]))

    return types.void(array, types.intp, array.dtype), generate


@intrinsic
def peek_word(_: Any, array: Any, offset: Any) -> Typed:
    """The 64 bits from an element on, in one load."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        return builder.load(builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.int64(array, types.intp), generate


@intrinsic
def poke_word(_: Any, array: Any, offset: Any, word: Any) -> Typed:
    """Set the 64 bits from an element on, in one store."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, _I64.as_pointer()), align=1)

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Typed:
    """Ask for an element's cache line. Past the end of the array, this does nothing."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), generate


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Typed:
    """``count`` registers of floats from a flat offset. Bytes are converted."""
    vector = Vector(types.float32, count.literal_value)
    from_bytes = array.dtype == types.uint8
    stored = ir.VectorType(ir.IntType(8), LANES) if from_bytes else _FLOATS

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        slots = [_slot(builder, address, stored, k) for k in range(vector.count)]
        registers = [builder.load(slot, align=1) for slot in slots]
        if from_bytes:
            registers = [builder.uitofp(register, _FLOATS) for register in registers]
        return cgutils.pack_array(builder, registers)

    return vector(array, types.intp, count), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, x: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        for position, register in enumerate(cgutils.unpack_tuple(builder, values[2])):
            builder.store(register, _slot(builder, address, x.register, position), align=4)

    return types.void(array, types.intp, x), generate


def _exchange(distance: int) -> tuple[list[int], list[int]]:
    """Return the two shuffles by which rows ``distance`` apart trade lanes in a transposition.

    Far rows swap whole groups of four lanes. Near rows interleave within each group, for which
    processors have one instruction.
    """
    if distance >= 4:
        upper = [LANES + k - distance if k & distance else k for k in range(LANES)]
        return upper, [k + distance for k in upper]
    upper = [k // 4 * 4 + k % 4 // 2 + k % 2 * LANES for k in range(LANES)]
    return upper, [k + 2 for k in upper]


@intrinsic
def transpose(
    _: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> Typed:
    """Copy a LANES × LANES block transposed, by shuffles in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row_slot(array_type: Any, place: Any, row: int) -> Any:
            array, first, step = place
            offset = builder.add(first, builder.mul(step, _I64(row)))
            return _slot(builder, _address(context, builder, array_type, array, offset), _FLOATS, 0)

        rows = [builder.load(row_slot(source, values[:3], row), align=4) for row in range(LANES)]
        for level in reversed(range(LANES.bit_length() - 1)):
            size = 1 << level
            upper, lower = map(_indices, _exchange(size))
            for row in (k for k in range(LANES) if not k & size):
                pair = rows[row], rows[row + size]
                rows[row] = builder.shuffle_vector(*pair, upper)
                rows[row + size] = builder.shuffle_vector(*pair, lower)
        for row, register in enumerate(rows):
            builder.store(register, row_slot(target, values[3:], row), align=4)

    place = (types.intp, types.intp)
    return types.void(source, *place, target, *place), generate


FLUSH_DENORMALS = 0x9FC0  # x86's default control word, plus flush-to-zero and denormals-are-zero


@intrinsic
def swap_float_mode(_: Any, mode: Any) -> Typed:
    """Set this thread's x86 control word and return the old one. Arm's denormals are not slow."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not _IS_X86:
            return values[0]
        word = cgutils.alloca_once(builder, _I32)
        address = builder.bitcast(word, cgutils.voidptr_t)
        _call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
        previous = builder.load(word)
        builder.store(values[0], word)
        _call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
        return previous

    return types.uint32(types.uint32), generate
