"""A fused program: its code, from the cache or the compiler, behind the operator that ops have."""

import hashlib
import json
from functools import lru_cache, partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, Literal

from opgen.core.signature import Tensor
from opgen.ir.op import Op
from opgen.ir.serialize import dumps, loads
from opgen.runtime import cache
from opgen.runtime.kernels import IR_FILE, Package
from opgen.runtime.op import Operator
from opgen.runtime.tiling.device import Device
from opgen.runtime.tiling.record import Tiling
from opgen.runtime.torch_hooks import compile_call, is_compiling, new_token

Part = Literal["cpu", "cuda", "host"]

_COMPILER = tuple(
    Path(__file__).parents[1] / each
    for each in ("ir", "passes", "differentiate", "schedule", "emit")
)
_EXPLANATION = "fusion.txt"
_PROGRAMS_KEPT = 256


class Compiled:
    """Called like an op, with the program's parameters in the order in which they were declared."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.token = new_token(self, operator.signature.name)
        parameters = operator.signature.parameters
        self._tensors = [at for at, each in enumerate(parameters) if isinstance(each, Tensor)]
        self._numbers = [at for at, each in enumerate(parameters) if not isinstance(each, Tensor)]
        self._count = len(parameters)

    def __repr__(self) -> str:
        return f"<compiled {self.operator.signature.name}{self._python_signature()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, (self.operator.package.text(IR_FILE),)

    def __call__(
        self, /, *arguments: Any, out: Any = None, device: Any = None, **named: Any
    ) -> Any:
        if is_compiling():
            return compile_call(self.token, *arguments, out=out, device=device, **named)
        if named or self._numbers or len(arguments) != self._count:
            return self.operator.call(*self._split(arguments, named), out, False, device)
        return self.operator.call(arguments, (), out, False, device)

    def infer(self, /, *arguments: Any, **named: Any) -> Any:
        """The `TensorType` of the result, or a tuple of them."""
        return self.operator.infer(*self._split(arguments, named))

    def tiling(self, /, *arguments: Any, device: str | Device = "cpu", **named: Any) -> Tiling:
        """The launches and the workspace that the call would use on this device."""
        return self.operator.tiling(*self._split(arguments, named), device)

    def source(self, part: Part = "cpu") -> str:
        """The generated code: the kernels of a target, or what the host does."""
        if part not in ("cpu", "cuda", "host"):
            raise ValueError(f"`part` must be 'cpu', 'cuda' or 'host', but is {part!r}")
        return self.operator.package.text(f"{part}.py")

    def explain(self) -> str:
        """What each kernel computes, and why each value that goes through memory has to."""
        return self.operator.package.text(_EXPLANATION)

    def _split(
        self, arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        if named or len(arguments) != self._count:
            try:
                arguments = self._python_signature().bind(*arguments, **named).args
            except TypeError as error:
                raise TypeError(f"{self.operator.signature.name}: {error}") from None
        tensors = tuple([arguments[at] for at in self._tensors])
        return tensors, tuple([arguments[at] for at in self._numbers])

    def _python_signature(self) -> Signature:
        names = (each.name for each in self.operator.signature.parameters)
        return Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def compile_op(op: Op) -> Compiled:
    """The op's text is its address, so programs that lower alike share all that is compiled."""
    return _load(dumps(op))


@lru_cache(_PROGRAMS_KEPT)
def _load(text: str) -> Compiled:
    files = json.loads(cache.fetch(("program", text), lambda: _generate(text), _COMPILER))
    name = f"opgen_program_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    encoded = {file: each.encode() for file, each in (files | {IR_FILE: text}).items()}
    package = Package(name, Path(f"<{name}>"), encoded)
    # Host code hands `__package__` to its operator, as the place where its kernels are.
    host: dict[str, Any] = {"__name__": f"{name}.host", "__package__": package}
    exec(compile(files["host.py"], package.folder / "host.py", "exec"), host)
    operator: Operator = host["OPERATOR"]
    operator.load_gradient = partial(_load_gradient, text)
    return Compiled(operator)


def _load_gradient(text: str) -> Operator:
    def derive() -> bytes:
        from opgen.differentiate import gradient_of

        return dumps(gradient_of(loads(text))).encode()

    return _load(cache.fetch(("gradient", text), derive, _COMPILER).decode()).operator


def _generate(text: str) -> bytes:
    from opgen.emit.package import render_code
    from opgen.schedule.program import schedule

    program = schedule(loads(text))
    files = render_code(program, "# Generated by opgen from a graph of ops.")
    return json.dumps(files | {_EXPLANATION: program.explanation}).encode()
