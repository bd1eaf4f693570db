"""The rules on the loop IR do what their examples say."""

import ast

import pytest

from opgen.schedule.code import Assign, Call, For, Literal, Local, Name, Operation, Subscript
from opgen.schedule.tidy import RULES, tidy


@pytest.fixture
def parsed():
    """Statements from their text. Within a test, a name is always the same local."""
    known = {}

    def local(name):
        return known.setdefault(name, Local(name, optional=name.startswith("optional")))

    def expression(node):
        match node:
            case ast.Name(name):
                return known.get(name, Name(name))
            case ast.Constant(value):
                return Literal(value)
            case ast.Subscript(ast.Name(view), at):
                return Subscript(view, (expression(at),))
            case ast.Call(ast.Name(function), arguments):
                return Call(function, tuple(map(expression, arguments)))
            case ast.BinOp(left, ast.Mult(), right):
                return Operation("*", (expression(left), expression(right)))
        raise SyntaxError(ast.unparse(node))

    def statement(node):
        match node:
            case ast.For(ast.Name(name), steps, body):
                return For(local(name), expression(steps), block(body))
            case ast.Assign([ast.Name(name)], value):
                return Assign(local(name), expression(value))
        return Assign(expression(node.targets[0]), expression(node.value))

    def block(body):
        return [statement(each) for each in body if not isinstance(each, ast.Pass)]

    return lambda text: block(ast.parse(text).body)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_turns_its_before_into_its_after(rule, parsed):
    before = parsed(rule.before)
    assert rule.rewrite(before) == tidy(before) == parsed(rule.after) != before


def test_loops_that_hold_only_dead_values_go(parsed):
    text = "for i in rows:\n for n in steps:\n  a = x[n]\n  b = a\n  c = exp(b)\ny[0] = 1"
    assert tidy(parsed(text)) == parsed("y[0] = 1")


def test_a_copy_is_replaced_in_loops_and_in_the_position_of_a_store(parsed):
    before = parsed("a = x[0]\nb = a\nfor n in steps(b):\n y[b] = b")
    assert tidy(before) == parsed("a = x[0]\nfor n in steps(a):\n y[a] = a")


def test_a_copy_that_holds_a_load_ahead_of_a_store_stays(parsed):
    body = parsed("optional_a = x[0]\nb = optional_a\ny[0] = 1\nz[0] = b")
    assert tidy(body) == body
