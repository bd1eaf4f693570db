"""LLVM scalars and vectors with Python's operators, each of which is one instruction.

This is the machine's view: nothing is promoted or broadcast, and a Python number takes the type of
the other operand. Integers are signed. `Lanes` adds the language's rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from llvmlite import ir

from opgen.runtime.lanes.context import builder, call, mangle, setting

I1, I8, I16, I32, I64 = (ir.IntType(width) for width in (1, 8, 16, 32, 64))
F16, F32, F64 = ir.HalfType(), ir.FloatType(), ir.DoubleType()

_REALS = {16: F16, 32: F32, 64: F64}

Operand: TypeAlias = "Vector | float"


def shaped(element: ir.Type, count: int) -> ir.Type:
    return element if count == 1 else ir.VectorType(element, count)


def filled(element: ir.Type, count: int, number: float) -> "Vector":
    """A constant with `number` in every lane."""
    scalar = element(int(number) if isinstance(element, ir.IntType) else float(number))
    if count == 1:
        return Vector(scalar)
    constant = shaped(element, count)(None)
    # The short spelling keeps modules small, but NVVM does not read it.
    text = f"<{', '.join([str(scalar)] * count)}>" if setting().cuda else f"splat ({scalar})"
    constant.get_reference = lambda: text
    return Vector(constant)


def counting(element: ir.Type, count: int) -> "Vector":
    """Each lane's number."""
    return Vector(shaped(element, count)(list(range(count))))


def _binary(integer: str, real: str = "") -> Callable[["Vector", Operand], "Vector"]:
    def emit(a: "Vector", b: Operand) -> "Vector":
        return Vector(getattr(builder(), real if a.is_real else integer)(a.value, a.like(b).value))

    return emit


def _reflected(
    operator: Callable[["Vector", Operand], "Vector"],
) -> Callable[["Vector", float], "Vector"]:
    return lambda a, b: operator(a.like(b), a)


def _comparison(symbol: str) -> Callable[["Vector", Operand], "Vector"]:
    def emit(a: "Vector", b: Operand) -> "Vector":
        if a.is_real:
            compare = builder().fcmp_unordered if symbol == "!=" else builder().fcmp_ordered
        else:
            compare = builder().icmp_unsigned if a.width == 1 else builder().icmp_signed
        return Vector(compare(symbol, a.value, a.like(b).value))

    return emit


@dataclass(frozen=True, eq=False)
class Vector:
    value: ir.Value

    @property
    def count(self) -> int:
        return int(self.value.type.count) if isinstance(self.value.type, ir.VectorType) else 1

    @property
    def element(self) -> ir.Type:
        return self.value.type.element if self.count > 1 else self.value.type

    @property
    def is_real(self) -> bool:
        return not isinstance(self.element, ir.IntType)

    @property
    def width(self) -> int:
        """The bits in one lane."""
        return int(self.element.intrinsic_name[1:])

    def like(self, other: Operand) -> "Vector":
        return other if isinstance(other, Vector) else filled(self.element, self.count, other)

    __add__ = _binary("add", "fadd")
    __sub__ = _binary("sub", "fsub")
    __mul__ = _binary("mul", "fmul")
    __truediv__ = _binary("sdiv", "fdiv")
    __and__ = _binary("and_")
    __or__ = _binary("or_")
    __xor__ = _binary("xor")
    __lshift__ = _binary("shl")
    __rshift__ = _binary("ashr")
    unsigned_shift = _binary("lshr")
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __neg__(self) -> "Vector":
        # NVVM has no `fneg`; both compilers read this subtraction as one.
        return -0.0 - self

    def __invert__(self) -> "Vector":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a vector's value is not known while its kernel is being compiled")

    def below(self, other: Operand) -> "Vector":
        """`<` on integers read as unsigned."""
        return Vector(builder().icmp_unsigned("<", self.value, self.like(other).value))

    def is_nan(self) -> "Vector":
        return self.differs(self)

    def viewed(self, element: ir.Type, count: int) -> "Vector":
        return Vector(builder().bitcast(self.value, shaped(element, count)))

    def bits(self) -> "Vector":
        return self.viewed(ir.IntType(self.width), self.count)

    def as_real(self) -> "Vector":
        return self.viewed(_REALS[self.width], self.count)

    def to(self, element: ir.Type, signed: bool = True) -> "Vector":
        """Each lane converted as in C. A bool is 0 or 1."""
        if element == self.element:
            return self
        target = filled(element, 1, 0)
        signed = signed and self.width > 1
        if self.is_real and target.is_real:
            name = "fpext" if target.width > self.width else "fptrunc"
        elif self.is_real:
            name = "fptosi"
        elif target.is_real:
            name = "sitofp" if signed else "uitofp"
        else:
            name = "trunc" if target.width < self.width else "sext" if signed else "zext"
        return Vector(getattr(builder(), name)(self.value, shaped(element, self.count)))

    def pick(self, lanes: Sequence[int]) -> "Vector":
        """The given lanes, in that order."""
        if list(lanes) == list(range(self.count)):
            return self
        if len(lanes) == 1:
            return Vector(builder().extract_element(self.value, I32(lanes[0])))
        source = self.value
        if self.count == 1:
            source = builder().insert_element(
                ir.VectorType(self.element, 1)(ir.Undefined), source, I32(0)
            )
        return _shuffle(source, source, lanes)

    def broadcast(self, count: int) -> "Vector":
        if self.count not in (1, count):
            raise ValueError(f"{self.count} lanes cannot meet {count}")
        return self if self.count == count else self.pick([0] * count)

    def split(self, size: int) -> list["Vector"]:
        return [self.pick(range(start, start + size)) for start in range(0, self.count, size)]


def _shuffle(a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> Vector:
    mask = ir.VectorType(I32, len(lanes))(list(lanes))
    return Vector(builder().shuffle_vector(a, b, mask))


def join(pieces: Sequence[Vector]) -> Vector:
    """Vectors of one type, end to end."""
    if len(pieces) == 1:
        return pieces[0]
    if pieces[0].count == 1:
        whole = shaped(pieces[0].element, len(pieces))(ir.Undefined)
        for lane, piece in enumerate(pieces):
            whole = builder().insert_element(whole, piece.value, I32(lane))
        return Vector(whole)
    low, high = join(pieces[: len(pieces) // 2]), join(pieces[len(pieces) // 2 :])
    # The two operands of a shuffle have one length, which an odd number of pieces does not give.
    padded = low.pick([lane % low.count for lane in range(high.count)])
    return _shuffle(
        padded.value, high.value, [*range(low.count), *range(high.count, 2 * high.count)]
    )


def piecewise(function: Callable[..., Vector], size: int, *operands: Vector) -> Vector:
    """Applies a function of exactly `size` lanes to vectors of any count."""
    count = operands[0].count
    if count < size:
        repeated = [x.pick([lane % count for lane in range(size)]) for x in operands]
        return function(*repeated).pick(range(count))
    pieces = zip(*(x.split(size) for x in operands), strict=True)
    return join([function(*piece) for piece in pieces])


def select(condition: Vector, a: Operand, b: Operand) -> Vector:
    """One of `a` and `b` is a vector, and gives the other its type."""
    model = a if isinstance(a, Vector) else b
    assert isinstance(model, Vector)
    return Vector(builder().select(condition.value, model.like(a).value, model.like(b).value))


def intrinsic(name: str, first: Vector, *others: Operand) -> Vector:
    """`llvm.<name>`, where the operands and the result all have one type."""
    values = [first.like(operand).value for operand in (first, *others)]
    return Vector(call(f"llvm.{name}.{mangle(first.value.type)}", first.value.type, values))
