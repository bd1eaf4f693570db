"""Translates systems code, written in a small part of Python, to LLVM IR.

Every value is a 64-bit word. `a[i]` is the word at index `i` from the address `a`, and `a.name` is
a field of the record that `a` is annotated with. A global name is a constant, an `Instruction` or
a function. A loop runs over a `range`, or over a list in a record.

numba could compile such code too, but would add seconds to a first call.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from inspect import getfile
from pathlib import Path
from types import FunctionType
from typing import Any, get_args

from llvmlite import ir

from opgen.runtime.cpu.native.machine import WORD, Instruction, pointer

_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_ORDER = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SHORT = 3
"""A function of so few statements is inlined."""


def translate(exported: Mapping[str, Any], triple: str) -> ir.Module:
    """A module in which these functions have these names, and those that they use are internal."""
    module = ir.Module()
    module.triple = triple
    for name, function in exported.items():
        _Body(module, function, name).translate()
    return module


@cache
def _definitions(path: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(Path(path).read_text())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


class _Body:
    def __init__(self, module: ir.Module, function: FunctionType, name: str) -> None:
        self._definition = _definitions(getfile(function))[function.__name__]
        self._globals = function.__globals__
        self._hints = dict(function.__annotations__)
        arity = len(self._definition.args.args)
        self.function = ir.Function(module, ir.FunctionType(WORD, [WORD] * arity), name)
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self._emit = ir.IRBuilder(self.function.append_basic_block())
        self._locals: dict[str, ir.Value] = {}
        self._loop_ends: list[ir.Block] = []

    def translate(self) -> None:
        start = self._emit.block
        for parameter, value in zip(self._definition.args.args, self.function.args, strict=True):
            self._emit.store(value, self._local(parameter.arg))
        self._run(self._definition.body)
        self._emit.ret(WORD(0))
        self._entry.branch(start)
        if self.function.linkage and len(self._definition.body) <= _SHORT:
            self.function.attributes.add("alwaysinline")

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        emit = self._emit
        match node:
            case ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(value):
                self._value(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, word in zip(targets, list(map(self._value, values)), strict=True):
                    emit.store(word, self._place(target))
            case ast.Assign([target], value):
                emit.store(self._value(value), self._place(target))
            case ast.AnnAssign(ast.Name(name), ast.Name(hint), ast.expr() as value):
                self._hints[name] = self._globals[hint]
                emit.store(self._value(value), self._local(name))
            case ast.AugAssign(target, operator, value):
                word, place = self._value(value), self._place(target)
                combine = getattr(emit, _ARITHMETIC[type(operator)])
                emit.store(combine(emit.load(place), word), place)
            case ast.If(test, chosen, otherwise):
                self._branch(test, lambda: self._run(chosen), lambda: self._run(otherwise))
            case ast.While(test, body, []):
                self._loop(lambda: self._truth(test), lambda: self._run(body))
            case ast.For(ast.Name(name), source, body, []):
                self._for(name, source, body)
            case ast.Return(result):
                emit.ret(WORD(0) if result is None else self._value(result))
                emit.position_at_end(self.function.append_basic_block())
            case ast.Break():
                emit.branch(self._loop_ends[-1])
                emit.position_at_end(self.function.append_basic_block())
            case _:
                raise self._refusal(node)

    def _for(self, name: str, source: ast.expr, body: Sequence[ast.stmt]) -> None:
        emit, counter, items = self._emit, self._entry.alloca(WORD), None
        match source:
            case ast.Call(ast.Name("range"), [_] | [_, _] as bounds):
                start, stop = [WORD(0), *map(self._value, bounds)][-2:]
            case ast.Attribute(ast.Name(owner), field):
                (self._hints[name],) = get_args(self._hints[owner].__annotations__[field])
                items = self._value(source)
                start, stop = WORD(0), emit.load(pointer(emit, items, WORD(-1)))
            case _:
                raise self._refusal(source)

        def step() -> None:
            index = emit.load(counter)
            emit.store(emit.add(index, WORD(1)), counter)
            item = index if items is None else emit.load(pointer(emit, items, index))
            emit.store(item, self._local(name))
            self._run(body)

        emit.store(start, counter)
        self._loop(lambda: emit.icmp_signed("<", emit.load(counter), stop), step)

    def _loop(self, holds: Callable[[], ir.Value], step: Callable[[], None]) -> None:
        head, body, end = (self.function.append_basic_block() for _ in range(3))
        self._emit.branch(head)
        self._emit.position_at_end(head)
        self._emit.cbranch(holds(), body, end)
        self._emit.position_at_end(body)
        self._loop_ends.append(end)
        step()
        self._loop_ends.pop()
        self._emit.branch(head)
        self._emit.position_at_end(end)

    def _branch(self, test: ast.expr, *ways: Callable[[], object]) -> None:
        with self._emit.if_else(self._truth(test)) as blocks:
            for block, way in zip(blocks, ways, strict=True):
                with block:
                    way()

    def _truth(self, node: ast.expr) -> ir.Value:
        return self._emit.icmp_signed("!=", self._value(node), WORD(0))

    def _value(self, node: ast.expr) -> ir.Value:
        emit = self._emit
        match node:
            case ast.Constant(int(number)):
                return WORD(int(number))
            case ast.Name(name) | ast.Attribute(ast.Name(name)) if name not in self._locals:
                return self._constant(eval(ast.unparse(node), self._globals))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return emit.load(self._place(node))
            case ast.BinOp(left, operator, right):
                combine = getattr(emit, _ARITHMETIC[type(operator)])
                return combine(self._value(left), self._value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return emit.neg(self._value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return emit.zext(emit.not_(self._truth(operand)), WORD)
            case ast.Compare(left, [ast.In()], [ast.Tuple(choices)]):
                word = self._value(left)
                tests = [emit.icmp_signed("==", word, self._value(each)) for each in choices]
                return emit.zext(reduce(emit.or_, tests), WORD)
            case ast.Compare(left, [order], [right]):
                pair = self._value(left), self._value(right)
                return emit.zext(emit.icmp_signed(_ORDER[type(order)], *pair), WORD)
            case ast.BoolOp(operator, [first, *others]):
                # Unlike Python's, the result is 0 or 1.
                rest = ast.BoolOp(operator, others) if others else ast.Constant(1)
                if isinstance(operator, ast.And):
                    return self._value(ast.IfExp(first, rest, ast.Constant(0)))
                rest = rest if others else ast.Constant(0)
                return self._value(ast.IfExp(first, ast.Constant(1), rest))
            case ast.IfExp(test, chosen, otherwise):
                slot = self._entry.alloca(WORD)
                self._branch(
                    test,
                    lambda: emit.store(self._value(chosen), slot),
                    lambda: emit.store(self._value(otherwise), slot),
                )
                return emit.load(slot)
            case ast.Call(ast.Name(name), arguments, []):
                callee, words = self._globals[name], list(map(self._value, arguments))
                if isinstance(callee, Instruction):
                    return callee.emit(emit, *words)
                return emit.call(self._internal(callee), words)
        raise self._refusal(node)

    def _constant(self, value: object) -> ir.Value:
        """A function stands for its address."""
        if isinstance(value, FunctionType):
            return self._emit.ptrtoint(self._internal(value), WORD)
        if isinstance(value, Instruction):
            return value.emit(self._emit)
        assert isinstance(value, int), value
        return WORD(int(value))

    def _place(self, node: ast.expr) -> ir.Value:
        match node:
            case ast.Name(name):
                return self._local(name)
            case ast.Subscript(address, index):
                return pointer(self._emit, self._value(address), self._value(index))
            case ast.Attribute(ast.Name(name) as record, field):
                offset = WORD(self._hints[name]._fields.index(field))
                return pointer(self._emit, self._value(record), offset)
        raise self._refusal(node)

    def _local(self, name: str) -> ir.Value:
        if name not in self._locals:
            self._locals[name] = self._entry.alloca(WORD)
        return self._locals[name]

    def _internal(self, function: FunctionType) -> ir.Function:
        module, name = self.function.module, f"{function.__module__}.{function.__name__}"
        if name not in module.globals:
            body = _Body(module, function, name)
            body.function.linkage = "internal"
            body.translate()
        return module.globals[name]

    def _refusal(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"{self._definition.name} cannot be native: {ast.unparse(node)}")
