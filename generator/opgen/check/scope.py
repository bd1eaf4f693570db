"""What is known while one op is checked: its names, dimensions, type variables and steps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from opgen.check import names
from opgen.check.advice import unknown_callee
from opgen.check.sites import Site
from opgen.check.values import Dimension, Unusable, Value
from opgen.core.dtypes import CLASSES, DType, Kind
from opgen.core.signature import Tensor
from opgen.core.terms import Term, Variable, kinds, mapped, spell
from opgen.ir.nodes import Input, Node
from opgen.ir.op import Op, Step
from opgen.syntax import Edit, Span, SpecError, habits, tree
from opgen.syntax.diagnostics import Faults, fault, misspelled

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
    standard: Mapping[str, Op]
    complete: bool = True
    """False if a file could not be read, so that any name may be defined there."""


@dataclass
class Scope:
    callees: Callees
    faults: Faults
    """A fault after which checking can go on with what was meant is added, not raised."""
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
    axis: str | None = None
    """The name of the parameter that places a dimension."""
    lets: dict[str, Span] = field(default_factory=dict)
    """Every name that a `let` gives, whether or not it has come yet."""
    doubtful: set[str] = field(default_factory=set)
    """Names that something with a fault may have defined. Their absence is no further fault."""
    operations: int = 0
    calls: int = 0
    """Of ops, so far."""

    def callee(self, call: tree.Call, builtins: Iterable[str]) -> Op | tree.FnDefinition:
        name, own, standard = call.callee.text, self.callees.own, self.callees.standard
        found = own[name] if name in own else standard.get(name)
        if found is not None:
            return found
        if name in own or not self.callees.complete:
            raise SpecError
        raise unknown_callee(call, [*builtins, *standard, *own], self.variables)

    def define(self, name: tree.Name, value: Value | Unusable) -> None:
        if name.text in self.places:
            raise names.redefined(name, self.places[name.text])
        self.values[name.text], self.places[name.text] = value, name.span
        with self.faults.gathering():
            names.check_name(name)

    def is_dimension(self, name: str) -> bool:
        return self.values.get(name) == Dimension(name)

    def declare_dimension(self, name: tree.Name) -> None:
        if not self.is_dimension(name.text):
            self.dims.setdefault(name.text, name.span)
            self.define(name, Dimension(name.text))

    def unused(self, wanted: str, separator: str = "") -> str:
        candidates = (f"{wanted}{separator}{n}" if n > 1 else wanted for n in count(1))
        return next(c for c in candidates if c not in self.dims and c not in self.values)

    def private_dimension(self, wanted: str, span: Span) -> str:
        name = self.unused(wanted, "_")
        self.dims[name] = span
        return name

    def in_order(self, dims: Iterable[str]) -> tuple[str, ...]:
        wanted = set(dims)
        return tuple(dim for dim in self.dims if dim in wanted)

    def shape_of(self, node: Node) -> tuple[str, ...]:
        """Its dimensions, in the order of a tensor that has just those, if there is one."""
        inputs = (each.shape for each in (node, *self.values.values()) if isinstance(each, Input))
        shapes = (*inputs, *(output.dims for output in self.outputs.values()))
        return next((each for each in shapes if set(each) == node.dims), self.in_order(node.dims))

    def spend(self, operations: int, span: Span) -> None:
        """Bounds the work, which inlining can make exponential in the length of the text."""
        if self.operations > MAX_OPERATIONS:
            raise SpecError
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            message = f"this op has more than {MAX_OPERATIONS:,} operations once calls are inlined"
            raise fault(span, message, "name a repeated value with `let`, or split the op")

    def too_deep(self, span: Span) -> SpecError:
        """Gives up on the op, as `spend` does: each operand at this depth would say the same."""
        self.operations = MAX_OPERATIONS + 1
        message = f"this expression is nested more than {MAX_NESTING} deep"
        return fault(span, message, "name a part of it with `let`")

    def dtype(self, expression: tree.Expression, depth: int = 0) -> Term:
        """The dtype that an expression spells."""
        match expression:
            case tree.Name(text=text) if text in self.variables:
                return self.variables[text]
            case tree.Name(text=text) if text in DType.__members__:
                return DType[text]
            case tree.Name(text=text) if text in self.doubtful:
                raise SpecError
            case tree.Name(text=text) if text in CLASSES:
                hint = f"name one, or declare a variable after the op's name: <T: {text}>"
                usual = {"int": "i64", "float": "f32", "complex": "c64"}.get(text)
                message = f"`{text}` is a class of dtypes, not one dtype"
                fix = [Edit(expression.span, usual)] if usual else []
                raise fault(expression.span, message, hint, fix=fix)
            case tree.Name():
                return self.misnamed_dtype(expression, self.variables)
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
        if isinstance(expression, tree.Call) and expression.callee.text in (
            *self.variables,
            *DType.__members__,
        ):
            hint = f"a shape stands in square brackets: {expression.callee.text}[N]"
        raise fault(expression.span, "expected a dtype", hint)

    def misnamed_dtype(self, name: tree.Name, others: Iterable[str]) -> DType:
        """Reports a name that is no dtype's, and goes on if it is another library's for one."""
        message = f"there is no dtype called `{name.text}`"
        if meant := habits.DTYPES.get(name.text):
            fix = [Edit(name.span, meant)]
            self.faults.add(fault(name.span, message, f"did you mean `{meant}`?", fix=fix))
            return DType[meant]
        if name.text in habits.TYPES:
            raise fault(
                name.span, f"there is no type called `{name.text}`", habits.TYPES[name.text]
            )
        dtypes = " ".join(DType.__members__)
        hint = f"the dtypes are {dtypes}; a variable is declared as <T: float>"
        if name.text[1:].isdecimal():  # The nearest to u32 is not f32.
            raise fault(name.span, message, hint)
        raise misspelled(name.span, message, name.text, [*DType.__members__, *others], hint)
