"""A finished graph: it prints, verifies and compiles."""

from dataclasses import dataclass

from opgen.graph.compiled import Compiled, compile_op
from opgen.graph.lower import lower
from opgen.graph.reals import Real
from opgen.graph.statements import Constant, Statement
from opgen.graph.values import Value, spell_type
from opgen.ir.op import Op
from opgen.runtime.op import result_types
from opgen.runtime.tensor_type import Size, TensorType


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    name: str
    parameters: tuple[Value | Real, ...]
    statements: tuple[Statement, ...]
    outputs: tuple[Value, ...]

    def __repr__(self) -> str:
        parameters = (f"{p!r}: float" if isinstance(p, Real) else repr(p) for p in self.parameters)
        types = ", ".join(spell_type(each.type) for each in self.outputs)
        body = [*map(str, self.statements), f"return {', '.join(y.name for y in self.outputs)}"]
        head = f"{self.name}({', '.join(parameters)}) -> ({types}) {{"
        return "\n".join([head, *(f"    {line}" for line in body), "}"])

    def verify(self) -> None:
        """Raises unless each value is defined once, before its uses, and has the right type.

        A builder makes only such programs. One that was edited, as with `dataclasses.replace`, may
        not be.
        """
        defined: dict[str, object] = {}
        sizes: set[Size] = set()

        def define(value: Value | Real) -> None:
            name = value.name if isinstance(value, Value) else repr(value)
            if name in defined:
                raise ValueError(f"{self.name}: `{name}` is defined twice")
            defined[name] = value
            sizes.update(value.shape if isinstance(value, Value) else ())

        def use(value: object) -> None:
            if isinstance(value, Real):
                missing = [n for n in value.parameters if not isinstance(defined.get(n), Real)]
            else:
                assert isinstance(value, Value)
                missing = [value.name] if defined.get(value.name) is not value else []
            if missing:
                raise ValueError(f"{self.name}: `{missing[0]}` is used before it is defined")

        for parameter in self.parameters:
            define(parameter)
        for statement in self.statements:
            for operand in statement.operands:
                use(operand)
            if isinstance(statement, Constant):
                types: tuple[TensorType, ...] = (
                    TensorType(statement.data.shape, statement.data.dtype),
                )
            else:
                types = result_types(statement.bind())
                with statement.operator.refusing():
                    statement.check_sizes(sizes)
            if types != tuple(value.type for value in statement.results):
                found = ", ".join(map(spell_type, types))
                raise ValueError(f"{self.name}: `{statement}` gives {found}")
            for value in statement.results:
                define(value)
        for value in self.outputs:
            use(value)

    def lower(self, *, any_size: bool = False) -> Op:
        """The one op that the program is, before any pass."""
        self.verify()
        return lower(self.name, self.parameters, self.statements, self.outputs, any_size=any_size)

    def compile(self) -> Compiled:
        """Fuses the program, or finds it in the cache. A kernel is compiled when first used."""
        return compile_op(self.lower())
