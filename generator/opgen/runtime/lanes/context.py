"""Where instructions are being emitted, and for which machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from llvmlite import ir

from opgen.core.dtypes import DType


@dataclass(frozen=True)
class Setting:
    cuda: bool
    work: DType
    """The working precision, f32 or f64."""
    features: frozenset[str] = frozenset()
    """The processor's features as LLVM names them. One that is only implied is not used."""

    @property
    def avx512(self) -> bool:
        return {"avx512f", "avx512dq"} <= self.features

    @property
    def register_bits(self) -> int:
        return 512 if self.avx512 else 256 if "avx2" in self.features else 128

    @property
    def fuses(self) -> bool:
        """Whether there is an instruction for a multiply and an add with one rounding."""
        return self.cuda or not self.features.isdisjoint({"fma", "neon"})


_current: ContextVar[tuple[ir.IRBuilder, Setting]] = ContextVar("emitting")


@contextmanager
def emitting(builder: ir.IRBuilder, setting: Setting) -> Iterator[None]:
    token = _current.set((builder, setting))
    try:
        yield
    finally:
        _current.reset(token)


def builder() -> ir.IRBuilder:
    return _current.get()[0]


def setting() -> Setting:
    return _current.get()[1]


def call(name: str, result: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
    """Calls an LLVM intrinsic or an external function, and declares it on first use."""
    module = builder().module
    function = module.globals.get(name)
    if function is None:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(module, signature, name)
    return builder().call(function, arguments)


def assembly(
    text: str, constraints: str, result: ir.Type, arguments: Sequence[ir.Value]
) -> ir.Value:
    """Inline assembly with no effect but its result, so that LLVM may share, move or drop it."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    instruction = builder().asm(signature, text, constraints, arguments, side_effect=False)
    instruction.attributes.add("readnone")
    instruction.attributes.add("nounwind")
    return instruction


def mangle(type: ir.Type) -> str:
    """How a type is spelled in the name of an overloaded intrinsic."""
    if isinstance(type, ir.VectorType):
        return f"v{type.count}{mangle(type.element)}"
    return str(type.intrinsic_name)
