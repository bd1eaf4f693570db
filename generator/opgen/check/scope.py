"""What is known while one op is checked: its names, dimensions, type variables and steps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from opgen.check import names
from opgen.check.sites import Site
from opgen.check.values import Dimension, Unusable, Value
from opgen.core.dtypes import CLASSES, DType, Kind
from opgen.core.signature import Tensor
from opgen.core.terms import Term, Variable, kinds, mapped, spell
from opgen.ir.nodes import Node
from opgen.ir.op import Op, Step
from opgen.syntax import Span, SpecError, tree
from opgen.syntax.diagnostics import did_you_mean, fault

MAX_OPERATIONS = 20_000
"""In one op, with everything inlined."""
MAX_NESTING = 100
"""Of an expression, through the fns that it calls. A chain like `a + b + c` is one level."""
_MAX_DTYPE_NESTING = 8


@dataclass(frozen=True)
class Callees:
    """The ops and fns that a spec can call."""

    own: dict[str, Op | tree.FnDefinition | None]
    """None stands for a definition with a fault.

    No position of these ops is marked as proved: a proof rests on the op's outputs and shapes, so
    each caller makes its own.
    """
    standard: Callable[[], Mapping[str, Op]]

    def find(self, name: tree.Name, builtins: Iterable[str]) -> Op | tree.FnDefinition:
        known = self.own if name.text in self.own else self.standard()
        if name.text not in known:
            hint = did_you_mean(name.text, [*builtins, *self.own, *known])
            raise fault(name.span, f"there is no function or op called `{name.text}`", hint)
        if (found := known[name.text]) is None:
            raise SpecError
        return found


@dataclass
class Scope:
    callees: Callees
    values: dict[str, Value | Unusable] = field(default_factory=dict)
    places: dict[str, Span] = field(default_factory=dict)
    """Where each of `values` is defined."""
    variables: dict[str, Variable] = field(default_factory=dict)
    """Apart from `values`, so that `T` can be both a dtype and the time dimension."""
    dims: dict[str, Span] = field(default_factory=dict)
    """In order of first appearance, with `...` and those that are private to inlined ops."""
    outputs: dict[str, Tensor] = field(default_factory=dict)
    steps: list[tuple[Step, Span]] = field(default_factory=list)
    names: dict[Node, str] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    operations: int = 0
    calls: int = 0
    """Of ops, so far."""

    def define(self, name: tree.Name, value: Value | Unusable) -> None:
        if name.text in self.places:
            raise names.redefined(name, self.places[name.text])
        self.values[name.text], self.places[name.text] = value, name.span
        names.check_name(name)

    def declare_dimension(self, name: tree.Name) -> None:
        if self.values.get(name.text) != Dimension(name.text):
            self.dims.setdefault(name.text, name.span)
            self.define(name, Dimension(name.text))

    def private_dimension(self, wanted: str, span: Span) -> str:
        candidates = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
        name = next(c for c in candidates if c not in self.dims and c not in self.values)
        self.dims[name] = span
        return name

    def in_order(self, dims: Iterable[str]) -> tuple[str, ...]:
        wanted = set(dims)
        return tuple(dim for dim in self.dims if dim in wanted)

    def spend(self, operations: int, span: Span) -> None:
        """Bounds the work, which inlining can make exponential in the length of the text."""
        if self.operations > MAX_OPERATIONS:
            raise SpecError
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            message = f"this op has more than {MAX_OPERATIONS} operations once calls are inlined"
            raise fault(span, message, "name a repeated value with `let`, or split the op")

    def dtype(self, expression: tree.Expression, depth: int = 0) -> Term:
        """The dtype that an expression spells."""
        match expression:
            case tree.Name(text=text) if text in self.variables:
                return self.variables[text]
            case tree.Name(text=text) if text in DType.__members__:
                return DType[text]
            case tree.Name(text=text) if text in CLASSES:
                hint = f"name one, or declare a variable after the op's name: <T: {text}>"
                raise fault(expression.span, f"`{text}` is a class of dtypes, not one dtype", hint)
            case tree.Name(text=text):
                raise unknown_dtype(expression, self.variables)
            case tree.Call(
                callee=tree.Name(text="complex" | "real" | "wide" as function),
                arguments=tree.Arguments(positional=(inner,), keywords=(), otherwise=None),
            ) if depth < _MAX_DTYPE_NESTING:
                term = self.dtype(inner, depth + 1)
                if function == "complex" and min(kinds(term)) < Kind.REAL:
                    message = f"complex() takes a real dtype, which `{spell(term)}` need not be"
                    raise fault(expression.span, message)
                return mapped(function, term)
        hint = "write one such as f32, a type variable, complex(T), real(T) or wide(T)"
        raise fault(expression.span, "expected a dtype", hint)


def unknown_dtype(name: tree.Name, others: Iterable[str]) -> SpecError:
    numpy = {dtype.value: f"did you mean `{dtype.name}`?" for dtype in DType}
    hint = (
        numpy.get(name.text)
        or did_you_mean(name.text, [*DType.__members__, *others])
        or f"the dtypes are {' '.join(DType.__members__)}; a variable is declared as <T: float>"
    )
    return fault(name.span, f"there is no dtype called `{name.text}`", hint)
