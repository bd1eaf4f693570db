"""Checks an op's statements, and assembles the checked op."""

import inspect
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import assert_never, cast

from opgen.check.advice import value_names
from opgen.check.evidence import check_example, check_reference
from opgen.check.expressions import Lowering
from opgen.check.scope import Callees, Scope
from opgen.check.signature import check_signature
from opgen.check.sites import Site
from opgen.check.steps import check_sizes, ordered_steps
from opgen.check.values import Several, Unusable, Value
from opgen.check.widening import at_most, fitted
from opgen.core.dtypes import Kind
from opgen.core.signature import Signature, Tensor
from opgen.core.terms import kinds
from opgen.ir.marks import unmarked
from opgen.ir.nodes import Input, Node, Read, Scatter
from opgen.ir.op import Define, Example, Op, Require
from opgen.ir.walk import postorder
from opgen.ir.widening import widened
from opgen.syntax import Edit, Note, Span, SpecError, tree
from opgen.syntax.diagnostics import Faults, closest, fault, misspelled


def check_op(definition: tree.OpDefinition, callees: Callees) -> tuple[Op, list[Site]]:
    """The op, with no position proved yet, and where its positions are written."""
    faults = Faults()
    scope = Scope(callees, faults)
    for statement in definition.body:
        if isinstance(statement, tree.Broken):
            scope.doubtful.update(name.text for name in statement.names)
        elif isinstance(statement, tree.Let):
            scope.lets.update((name.text, name.span) for name in statement.names)
    body = _Body(definition, check_signature(definition, scope), scope)
    shorthands = [
        tree.Dim(extent.span, extent.dim, extent.size)
        for parameter in (*definition.parameters, *definition.outputs)
        for extent in parameter.walk()
        if isinstance(extent, tree.Extent) and isinstance(extent.dim, tree.Name) and extent.size
    ]
    for statement in (*shorthands, *definition.body):
        with faults.gathering():
            body.check(statement)
    for name in scope.outputs:
        if name not in body.places and name not in scope.doubtful:
            message = f"the output `{name}` is never given a value"
            faults.add(fault(scope.places[name], message, f"add `{name} = ...` to the body"))
    if faults.failed and body.signature:
        with faults.gathering():
            check_sizes(body.signature, scope, _maybe_defined(definition) | scope.doubtful)
    faults.raise_any()
    assert body.signature
    op = Op(
        body.signature,
        ordered_steps(body.signature, scope),
        {name: body.outputs[name] for name in scope.outputs},
        scope.names,
        body.gradients,
        inspect.cleandoc(definition.doc.value).strip() if definition.doc else "",
        body.reference,
        tuple(body.examples),
        definition.span.text,
        definition.span.source.file,
    )
    plain = unmarked(site.node for site in scope.sites)
    return op, [replace(site, node=cast(Read | Scatter, plain[site.node])) for site in scope.sites]


def _maybe_defined(definition: tree.OpDefinition) -> set[str]:
    """The dimensions to which the op could give a size, were its statements right."""
    names = set()
    for node in definition.walk():
        match node:
            case tree.Dim(name=name) | tree.Keyword(value=tree.Name() as name):
                names.add(name.text)
            case tree.Extent(dim=tree.Name(text=text)) if node.size:
                names.add(text)
    return names


@dataclass
class _Body:
    definition: tree.OpDefinition
    signature: Signature | None
    """None if it has a fault."""
    scope: Scope
    outputs: dict[str, Node] = field(default_factory=dict)
    gradients: dict[str, Node] = field(default_factory=dict)
    reference: str | None = None
    examples: list[Example] = field(default_factory=list)
    places: dict[str, Span] = field(default_factory=dict)
    """Where each thing that can be said only once is said."""

    @property
    def lower(self) -> Lowering:
        return Lowering(self.scope, self.scope.values)

    @cached_property
    def _assigned(self) -> set[str]:
        return {each.output.text for each in self.definition.body if isinstance(each, tree.Assign)}

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(name.text for each in self.definition.body for name in value_names(each))

    def check(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Let():
                self._let(statement)
            case tree.Assign():
                self._assign(statement)
            case tree.AssignGradient():
                self._gradient(statement)
            case tree.Dim():
                size = self.lower.uniform(statement.size, "a size")
                define = Define(
                    statement.name.text, self.lower.whole(statement.size, size, "`dim`")
                )
                self.scope.steps.append((define, statement.span))
            case tree.Require(
                condition=tree.Tuple(items=(condition, tree.String() as why)) as both
            ):
                fix = [Edit(statement.span, f"require {condition.span.text}, {why.span.text}")]
                raise fault(both.span, "`require` takes no brackets", "drop them", fix=fix)
            case tree.Require(condition=condition, message=message):
                node = self.lower.uniform(condition, "a `require`")
                at_most(Kind.BOOL, node, condition.span, "`require`")
                text = message.value if message else condition.span.one_line
                self.scope.steps.append((Require(node, text), statement.span))
            case tree.Reference():
                self._once("the reference", statement.span, "the op already has a reference")
                self.reference = check_reference(statement.code, self.definition)
            case tree.Example():
                if self.signature:
                    self.examples.append(check_example(statement, self.signature, self.scope))
            case tree.Broken():
                raise SpecError
            case _:
                assert_never(statement)

    def _once(self, what: str, span: Span, complaint: str) -> None:
        if what in self.places:
            raise fault(span, complaint, None, Note(self.places[what], "it is given here"))
        self.places[what] = span

    def _let(self, let: tree.Let) -> None:
        faults = Faults()
        values: list[Value | Unusable] = [Unusable()] * len(let.names)
        with faults.gathering():
            values = [*self._unpacked(let)]
        for name, value in zip(let.names, values, strict=True):
            with faults.gathering():
                if name.text in self.scope.outputs:
                    self.scope.doubtful.add(name.text)
                    raise _let_of_output(let, name)
                if self._is_size(let, name):
                    self.scope.doubtful.add(name.text)
                    message, fix = f"`{name.text}` is a dimension", [Edit(_keyword(let), "dim ")]
                    raise fault(name.span, message, "its size is given with `dim`", fix=fix)
                self.scope.define(name, value)
                self._name(value, name.text)
        faults.raise_any()

    def _is_size(self, let: tree.Let, name: tree.Name) -> bool:
        """Whether it names a dimension that no input has."""
        inputs = self.signature.inputs if self.signature else ()
        taken = any(name.text in x.dims for x in inputs)
        return len(let.names) == 1 and not taken and self.scope.is_dimension(name.text)

    def _unpacked(self, let: tree.Let) -> tuple[Value, ...]:
        value = self.lower.value(let.value)
        if len(let.names) == 1:
            return (value,)
        items = value.items if isinstance(value, Several) else (value,)
        if len(items) != len(let.names):
            message = f"there are {len(let.names)} names, but this gives {len(items)}"
            raise fault(let.value.span, message)
        return items

    def _name(self, value: Value | Unusable, name: str) -> None:
        """The op's own first name for a value wins over any that an inlined op gave it."""
        if isinstance(value, Node):
            known = self.scope.names.get(value)
            if known is None or self.scope.values.get(known) is not value:
                self.scope.names[value] = name

    def _assign(self, assign: tree.Assign) -> None:
        name, span = assign.output.text, assign.output.span
        if name not in self.scope.outputs:
            if all(name != output.name.text for output in self.definition.outputs):
                self.scope.faults.add(self._not_an_output(assign))
            known = name in self.scope.values
            self.scope.values.setdefault(name, Unusable())
            value = self.lower.value(assign.value)
            self.scope.values[name] = Unusable() if known else value
            return
        self._once(name, span, f"`{name}` already has a value")
        output, faults = self.scope.outputs[name], Faults()
        with faults.gathering():
            self.outputs[name] = self._stored(assign.value, output, name)
        self.scope.values[name] = Unusable()
        faults.raise_any()

        node = self.outputs[name]
        if any(isinstance(each, Input) and "." in each.name for each in postorder([node])):
            hint = "only `x.grad = ...` can use an output's `.grad`"
            raise fault(assign.value.span, "an output cannot depend on a gradient", hint)
        self._name(node, name)
        self.scope.values[name] = widened(node, output.dtype)

    def _not_an_output(self, assign: tree.Assign) -> SpecError:
        name, span = assign.output.text, assign.output.span
        message = f"`{name}` is not an output"
        if name in self.scope.places:
            hint = "a name has one value; give the new one a new name with `let`"
            note = Note(self.scope.places[name], "it is defined here")
            return fault(span, f"`{name}` cannot be given another value", hint, note)
        if name == "reference" and isinstance(assign.value, tree.String):
            fix = [Edit(assign.span, f"reference {assign.value.span.text}")]
            return fault(span, message, "a reference takes no `=`", fix=fix)
        waiting = [
            y for y in self.scope.outputs if y not in self._assigned and y not in self.scope.lets
        ]
        if waiting and self._mentions[name] == 1:
            # Nothing reads it, so it is meant as a result.
            meant = closest(name, waiting) or waiting[0]
            self.scope.doubtful.add(meant)
            return fault(span, message, f"did you mean `{meant}`?", fix=[Edit(span, meant)])
        self.scope.places[name] = span
        return fault(span, message, "name a value with `let`", fix=[Edit(span.before, "let ")])

    def _gradient(self, assign: tree.AssignGradient) -> None:
        name, span = assign.target.tensor.text, assign.target.span
        if self.signature is None:
            self.lower.node(assign.value)
            return
        tensor = next((x for x in self.signature.inputs if x.name == name), None)
        if tensor is None or max(kinds(tensor.dtype)) < Kind.REAL:
            message = f"`{name}` is not a real or complex tensor input"
            inputs = [x.name for x in self.signature.inputs]
            hint = "only such an input has a gradient to state"
            raise misspelled(assign.target.tensor.span, message, name, inputs, hint)
        self._once(f"{name}.grad", span, f"`{name}` already has a gradient")
        self.gradients[name] = self._stored(assign.value, tensor, f"{name}.grad")

    def _stored(self, expression: tree.Expression, tensor: Tensor, name: str) -> Node:
        """The value of an expression that must fit a tensor's dimensions and dtype."""
        node = self.lower.node(expression)
        if extra := ", ".join(self.scope.in_order(node.dims - set(tensor.dims))):
            message = f"this varies along {extra}, but `{name}` is [{', '.join(tensor.dims)}]"
            hint = f"reduce it, as in sum(e, {extra}), or add to the shape of `{tensor.name}`"
            raise fault(expression.span, message, hint)
        return fitted(node, tensor.dtype, expression.span, f"`{name}`")


def _let_of_output(let: tree.Let, name: tree.Name) -> SpecError:
    message = f"`{name.text}` is an output"
    if len(let.names) > 1:
        return fault(
            name.span, message, f"give this another name, and then write {name.text} = ..."
        )
    return fault(name.span, message, "drop the `let`", fix=[Edit(_keyword(let), "")])


def _keyword(let: tree.Let) -> Span:
    return Span(let.span.source, let.span.start, let.names[0].span.start)
