"""Faults that were found in built packages, each reduced to a small case."""

import pytest

from opgen import TensorType
from opgen.check import check_text
from opgen.testing.cases import Case, Resolver

from .harness import built, compare


@pytest.fixture
def agrees(tmp_path):
    def check(text, attributes=None, miniature=False, comparison=compare, **sizes):
        (op,) = check_text(text)
        case = Case({}, {dim: (size,) for dim, size in sizes.items()}, attributes or {})
        with built(op, tmp_path, miniature) as package:
            comparison(op, package, [Resolver(op).resolve(case)])

    return check


def test_a_read_outside_is_masked_where_a_row_starts_before_an_aligned_address(agrees):
    agrees(
        "op f(x: f32[M, N], t: f32[K]) -> (y: f32[M, N]) { y = x + t[K = index(M), else 0] }",
        M=5,
        N=67,
        K=2,
    )


def test_an_op_may_have_the_name_of_its_gradient_s_subpackage(tmp_path):
    (op,) = check_text("op grad(x: f32[N]) -> (y: f32[N]) { y = x * x }")
    with built(op, tmp_path) as package:
        assert callable(package.grad_grad)
        assert callable(package.grad)


def test_a_scatter_into_an_empty_dimension_of_many_rows(agrees):
    agrees(
        """op f(x: f32[N], w: f32[M]) -> (y: f32[N]) {
            y = sum(scatter_add(x, M, M = index(M) + 1, else skip) * w, M)
        }""",
        N=129,
        M=0,
    )


@pytest.mark.parametrize("fold", ["scatter_max", "scatter_min"])
def test_a_scatter_of_bools_is_shared_among_threads(tmp_path, fold):
    (op,) = check_text(f"""op f(x: bool[M], w: f32[N]) -> (y: bool[N], z: f32[N]) {{
        y = {fold}(x, M, N = index(M) // 2, else skip)
        z = where(y[N = index(N) + 1, else true] ^ ~y, w, 0)
    }}""")
    with built(op, tmp_path) as package:
        compare(op, package, [Resolver(op).resolve(Case({}, {"M": (501,), "N": (301,)}))])
        x, w = TensorType((131_101,), "bool"), TensorType((301,), "f32")
        assert any(each.parts > 1 for each in package.FOp.tiling(x, w, device="cuda").launches)


@pytest.mark.parametrize(("a", "b"), [(8, 2), (-8, -2), (8, 0), (7, 2)])
def test_an_exact_quotient_whose_divisor_may_be_negative_is_divided_once(agrees, a, b):
    agrees(
        """op f(x: f32[N, D], a: int, b: int) -> (y: f32[D]) {
            y = x[N = where(a % b == 0, a // b, -1), else 0]
        }""",
        {"a": a, "b": b},
        N=10,
        D=3,
    )
