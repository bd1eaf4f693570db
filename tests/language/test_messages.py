"""Text in, messages out: each spec in fail/ has beside it all that the checker says of it."""

from pathlib import Path

import pytest

from opgen.check import check_text
from opgen.syntax import SpecError

HERE = Path(__file__).parent
OP = "op f(x: f32[N]) -> (y: f32[N]) {{ {} }}"


def refusal(text, file="spec.opspec"):
    with pytest.raises(SpecError) as caught:
        check_text(text, file)
    return caught.value


@pytest.mark.parametrize("path", sorted(HERE.glob("fail/*.opspec")), ids=lambda path: path.stem)
def test_a_bad_spec_gets_its_messages(path):
    said = f"{refusal(path.read_text('utf-8'), path.name)}\n"
    assert said == path.with_suffix(".txt").read_text("utf-8")


@pytest.mark.parametrize("path", sorted(HERE.glob("pass/*.opspec")), ids=lambda path: path.stem)
def test_a_good_spec_is_accepted(path):
    assert check_text(path.read_text("utf-8"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("operator f", "expected `fn` or `op`, found `operator`"),
        ("op f(x: f32[N])", "expected `->` after `)`"),
        ("op f(x f32[N])", "expected `:`, found `f32`"),
        (OP.format("y = x +"), "expected a value after `+`"),
        (OP.format("y = x 1"), "expected an operator, a statement or `}`, found a number"),
        (OP.format("y = x;"), "unexpected `;`"),
        (OP.format("y = x $ 1"), "unexpected character `$`"),
        (OP.format("y = x) + 1"), "expected an operator, a statement or `}`, found `)`"),
        (OP.format("y = x }"), "expected `fn` or `op`, found `}`"),
        (OP.format("y = 1.2.3"), "this is not a valid number"),
        (OP.format("y = " + "9" * 5000), "this integer does not fit in i64"),
        (OP.format("y = x.T"), "there is no `.T`"),
        (OP.format('reference "x'), "this string never ends"),
        (OP.format('"""text" y = x'), "this string never ends"),
        (OP.format(r'"\ud800" y = x'), "this string has an invalid escape or character"),
        (OP.format("y = x\0"), "unexpected character U+0000"),
        (OP.format("y =\u00a0x"), "unexpected character U+00A0 NO-BREAK SPACE"),
        (OP.format("y = x[else 0, N = 1]"), "`else` must come last"),
        (OP.format("y = x[N = 0, N = 1]"), "`N` is given twice"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_a_syntax_error_is_in_the_users_words(text, message):
    assert [each.message for each in refusal(text).diagnostics] == [message]
