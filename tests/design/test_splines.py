import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from qreg_toolkit import InputError
from tests.support.design import design_of, sample_of

RNG = np.random.default_rng(0)
SHAPES = {
    "even": np.linspace(0, 1, 200),
    "skewed": RNG.lognormal(0, 2, 200),
    "mostly zero": np.r_[np.zeros(170), RNG.random(30)],
    "outlier": np.r_[RNG.random(199), 1e4],
    "shifted": 1e9 + 100 * RNG.random(200),
    **{f"{m} values": np.arange(200.0) % m for m in (2, 3, 4, 7, 20)},
}


def curve(term, x, **others):
    return sample_of(f"y ~ {term}", pd.DataFrame({"y": 0.0, "x": x, **others}))


def at(sample, x):
    return sample.prepare({"x": np.array(x, dtype=float)}).exog["mean"]


@pytest.mark.parametrize("term", ["bs(x, df=6)", "ns(x, df=3)", "cr(x, df=4)", "s(x, k=8)"])
def test_splines_continue_along_their_tangent(term):
    sample = curve(term, SHAPES["even"])
    for end, out in ((0, -1), (1, 1)):
        inside, edge, near, far = at(sample, end + out * np.array([-1e-7, 0, 1, 5]))
        assert_allclose(near - edge, (edge - inside) / 1e-7, atol=1e-3)
        assert_allclose(far - edge, 5 * (near - edge), atol=1e-9)


@pytest.mark.parametrize(
    "side",
    [
        "cr(x, df=4)",
        "cc(x, df=4) + cr(z, df=3)",
        "0 + g + cr(x, df=4)",
        "g * cr(x, df=3)",
        "g:cr(x, df=3)",
        "z + z:cr(x, df=3)",
        "te(cr(x, df=3), cr(z, df=3))",
        "bs(x, df=5, include_intercept=True)",
    ],
)
def test_a_basis_that_holds_the_constant_has_full_rank_and_patsys_span(data, side):
    ours, theirs = design_of(f"y ~ {side}", data).to_numpy(), patsy.dmatrix(side, data)
    assert (
        ours.shape[1]
        == matrix_rank(ours)
        == matrix_rank(theirs)
        == matrix_rank(np.c_[ours, theirs])
    )


def test_tied_values_do_not_stack_knots():
    assert matrix_rank(curve("bs(x, df=6)", SHAPES["mostly zero"]).rows.exog["mean"]) == 7


@pytest.mark.parametrize("shape", SHAPES)
def test_a_smooth_is_centred_has_full_rank_and_leaves_only_lines_unpenalised(shape):
    x = SHAPES[shape]
    sample = curve("s(x)", x)
    (smooth,) = sample.parts["mean"].smooths
    basis = sample.rows.exog["mean"][:, smooth.slice]
    width = min(20, len(np.unique(x))) - 1
    assert basis.shape[1] == matrix_rank(basis) == width
    assert_allclose(basis.mean(axis=0), 0, atol=1e-12)
    assert smooth.roughness.shape == (width - 1, width)
    (unpenalised,) = null_space(np.r_[smooth.roughness, np.zeros((1, width))]).T
    line = basis @ unpenalised
    sign = np.sign(line[x.argmax()])
    assert_allclose(sign * line / line.std(), (x - x.mean()) / x.std(), atol=1e-6)
    assert (sign * smooth.slopes @ unpenalised > 0).all()


def test_on_even_data_the_penalty_is_the_plain_second_difference():
    (smooth,) = curve("s(x, k=8)", SHAPES["even"]).parts["mean"].smooths
    plain = np.diff(np.eye(8), 2, axis=0)
    assert any(np.allclose(smooth.roughness, np.delete(plain, j, axis=1)) for j in range(8))


def test_positive_slopes_give_an_increasing_curve():
    sample = curve("s(x, monotone='increasing')", SHAPES["skewed"])
    (smooth,) = sample.parts["mean"].smooths
    coefficients = np.linalg.solve(smooth.slopes, RNG.random(19) ** 8)
    assert (
        np.diff(at(sample, np.sinh(np.linspace(-1, 9, 999)))[:, 1:] @ coefficients) > -1e-12
    ).all()


@pytest.mark.parametrize(("cyclic", "period"), [("True", 23), ("(0, 24)", 24)])
def test_a_cyclic_smooth_repeats_smoothly(cyclic, period):
    sample = curve(f"s(x, k=8, cyclic={cyclic})", np.arange(96.0) % 24)
    (smooth,) = sample.parts["mean"].smooths
    assert_allclose(at(sample, [0, 5]), at(sample, [period, 5 - 2 * period]), atol=1e-12)
    before, seam, after = at(sample, [-1e-4, 0, 1e-4])
    assert_allclose(after - seam, seam - before, atol=1e-8)
    assert smooth.roughness.shape == (8, 7)
    assert matrix_rank(smooth.roughness) == 7


@pytest.mark.parametrize("formula", ["s(x, k=5, by=k)", "C(k) + s(x, k=5, by=C(k))"])
def test_by_gives_each_group_its_own_curve_and_level(data, formula):
    sample = sample_of(f"y ~ {formula}", data)
    design = sample.rows.exog["mean"]
    assert design.shape[1] == matrix_rank(design) == 15
    for level, smooth in zip((1, 2, 3), sample.parts["mean"].smooths, strict=True):
        assert (smooth.column, smooth.by, smooth.group) == ("x", "k", level)
        assert not design[data.k != level, smooth.slice].any()
        alone = design_of("y ~ s(x, k=5)", data[data.k == level])
        assert_allclose(design[data.k == level, smooth.slice], alone.iloc[:, 1:])


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x):g", r"s\(x, by=g\)"),
        ("I(2 * s(x))", "a term of its own"),
        ("s(x, k=2)", "at least 3"),
        ("s(x, z)", "k must be"),
        ("s(x, penalty=-1)", "penalty must be"),
        ("s(x, monotone='up')", "'increasing', 'decreasing'"),
        ("s(x, cyclic=True, monotone=True)", "cannot be monotone"),
        ("s(x, cyclic=24)", r"such as \(0, 24\)"),
        ("s(x, by='g')", "by= must name a column"),
        ("s(x, df=4)", "df"),
        ("s(x * 0)", "two distinct values"),
        ("s(g)", "must hold numbers"),
    ],
)
def test_bad_smooths_are_refused(data, term, message):
    with pytest.raises(InputError, match=message):
        sample_of(f"y ~ {term}", data)
