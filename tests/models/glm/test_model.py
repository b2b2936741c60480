import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.genmod import families

import qreg_toolkit as qt
from qreg_toolkit.solvers import blocks
from tests.support.glm import CASES, crabs, engel, fitted, melbourne, quiet_fit, sizes

ONE_PER_FAMILY = [
    "gaussian",
    "poisson",
    "binomial_trials",
    "negative_binomial",
    "gamma",
    "inverse_gaussian",
    "tweedie",
    "beta_logit",
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(band, y):
    return ((band["lower"] <= y) & (y <= band["upper"])).mean()


@pytest.mark.parametrize("case", [*ONE_PER_FAMILY[1:], "gamma_weights", "binomial_shares"])
def test_the_summed_log_density_is_the_log_likelihood(case):
    result = fitted(case)
    densities = result.get_distribution().log_likelihood(result.sample.rows.y)
    assert densities.sum() == pytest.approx(result.llf, rel=1e-10)
    assert_allclose(result.get_distribution().mean(), result.predict())


@pytest.mark.parametrize("case", ONE_PER_FAMILY)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3"])
def test_a_frequency_weight_is_a_repeated_row(case, cov_type):
    formula, data, family, options = CASES[case]
    data = data[:120].assign(f=lambda d: np.arange(len(d)) % 3)
    counted = quiet_fit(
        qt.glm(formula, data, family, freq_weights="f", **options), cov_type=cov_type
    )
    repeated = quiet_fit(
        qt.glm(formula, data.loc[data.index.repeat(data.f)], family, **options), cov_type=cov_type
    )
    for name in ("params", "bse", "llf", "bic", "dispersion", "df_resid", "null_deviance"):
        assert_allclose(getattr(counted, name), getattr(repeated, name), rtol=1e-6, err_msg=name)


@pytest.mark.filterwarnings("ignore:Overdispersion")
@pytest.mark.parametrize("case", ONE_PER_FAMILY)
def test_blocks_change_nothing(case, monkeypatch):
    whole = fitted(case, "HC3")
    text = str(whole.summary())
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 600)
    assert str(whole.refit(CASES[case][1]).summary()) == text


@pytest.mark.parametrize("case", [*ONE_PER_FAMILY, "gamma_inverse"])
def test_pickling_and_saving_keep_everything(case, tmp_path):
    result = fitted(case)
    result.save(tmp_path / "fit")
    new = CASES[case][1][:5]
    for copy in (pickle.loads(pickle.dumps(result)), qt.load(tmp_path / "fit")):
        assert str(copy) == str(result)
        assert_allclose(copy.predict_interval(new), result.predict_interval(new))


def test_arrays_give_the_same_fit_and_take_successes_and_failures():
    exog = np.column_stack([np.ones(len(sizes)), sizes["size"]])
    outcomes = np.column_stack([sizes.mated, sizes.crabs - sizes.mated])
    for endog in (outcomes, pd.DataFrame(outcomes)):
        result = qt.GLM(endog, exog, families.Binomial()).fit()
        assert_allclose(result.params, fitted("binomial_trials").params)
        assert_allclose(result.predict(), fitted("binomial_trials").predict())


def test_exposure_and_offset_are_read_from_new_data():
    result, new = fitted("poisson_exposure"), pd.DataFrame({"size": [26.0], "crabs": [100.0]})
    mean = 100 * np.exp(result.params @ [1, 26])
    assert result.get_distribution(new).mean() == pytest.approx([mean])
    assert_allclose(result.predict_interval(new).iloc[0], stats.poisson.ppf([0.05, 0.95], mean))
    for formula, offset in [("satellites ~ size", "o"), ("satellites ~ size + offset(o)", None)]:
        model = qt.glm(formula, sizes.assign(o=np.log(sizes.crabs)), "poisson", offset=offset)
        assert quiet_fit(model).predict(new.assign(o=np.log(100))).item() == pytest.approx(mean)
    with pytest.raises(qt.InputError, match="crabs"):
        result.predict(new[["size"]])


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: y > 0,
        lambda y: y.map({0: "no", 1: "yes"}),
        lambda y: pd.Categorical.from_codes(y, ["single", "mated"]),
    ],
)
def test_the_second_level_is_the_success(spell):
    data = crabs.assign(mated=spell(crabs.mated))
    result = qt.glm("mated ~ width + dark", data, "binomial").fit()
    assert_allclose(result.params, fitted("binomial_logit").params)
    assert f"Success: {data.mated[crabs.mated == 1].iloc[0]}" in " ".join(str(result).split())


@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian", "tweedie", "beta"])
def test_the_spread_follows_each_variance_weight(family, rng):
    w = rng.choice([1.0, 25.0], 3000)
    y = {
        "gaussian": lambda: rng.normal(3, w**-0.5),
        "gamma": lambda: rng.gamma(2 * w, 1 / w),
        "inverse_gaussian": lambda: rng.wald(2, 3 * w),
        "tweedie": lambda: rng.gamma(2 * rng.poisson(4 * w), 1 / w),
        "beta": lambda: rng.beta(2 * w, 3 * w),
    }[family]()
    data = pd.DataFrame({"y": y, "w": w})
    result = qt.glm("y ~ 1", data, family, var_weights="w").fit()
    for _, rows in data.groupby("w"):
        assert coverage(result.predict_interval(rows), rows.y) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_weighted_rate_is_an_average_of_counts(family, rng):
    w = rng.choice([1, 10], 4000)
    mean = 5 * w if family == "poisson" else rng.gamma(2 * w, 2.5)
    data = pd.DataFrame({"y": rng.poisson(mean) / w, "w": w})
    result = qt.glm("y ~ 1", data, family, var_weights="w").fit()
    variance = 5 if family == "poisson" else 5 + 25 / 2
    assert_allclose(result.get_distribution().var(), variance / w, rtol=0.06)
    assert result.get_distribution().logpmf(data.y).sum() == pytest.approx(result.llf)


def test_zero_weights_are_dropped_and_a_series_is_matched_by_index():
    weights = engel.w - 1.0
    shuffled = qt.glm("foodexp ~ income", engel, var_weights=weights[::-1]).fit()
    kept = qt.glm("foodexp ~ income", engel.assign(v=weights)[weights > 0], var_weights="v").fit()
    assert shuffled.nobs == kept.nobs < len(engel)
    assert_allclose(shuffled.bse, kept.bse)


def test_rows_with_no_trials_count_for_nothing():
    data = pd.concat([sizes, sizes[:2].assign(crabs=0, mated=0)])
    result = qt.glm("mated ~ size", data, "binomial", trials="crabs").fit()
    for name in ("params", "bse", "aic", "df_resid"):
        assert_allclose(getattr(result, name), getattr(fitted("binomial_trials"), name))
    assert "Residual df" in str(result)


def test_groups_follow_the_rows_that_are_dropped():
    holed = engel.assign(income=engel.income.mask(engel.index % 7 == 0))
    result = qt.glm("foodexp ~ income", holed, "gamma", groups=holed.g.to_numpy()).fit()
    complete = qt.glm("foodexp ~ income", holed.dropna(), "gamma", groups="g").fit()
    assert result.cov_type == "cluster"
    assert_allclose(result.bse, complete.bse)


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("I(satellites - 1) ~ width", "poisson", {}, "at least 0.*62 other values"),
        ("satellites ~ width", "gamma", {}, "above 0.*tweedie"),
        ("satellites ~ width", "inverse_gaussian", {}, "above 0"),
        ("satellites ~ width", "binomial", {}, "0 or 1.*trials="),
        ("satellites ~ width", "binomial", {"trials": "w"}, "from 0 to each row's trials"),
        ("mated ~ width", "beta", {}, "strictly between 0 and 1"),
        ("I(0 * mated) ~ width", "tweedie", {}, "0 in every row"),
        ("satellites ~ width", "poison", {}, "Did you mean 'poisson'"),
        ("satellites ~ width", "poisson", {"link": "logg"}, "Did you mean 'log'"),
        ("satellites ~ width", "poisson", {"trials": "w"}, 'needs family="binomial"'),
        ("satellites ~ width", "gaussian", {"exposure": "w"}, "needs the log link"),
        ("satellites ~ width", families.Poisson(), {"link": "log"}, "Give the link once"),
        ("satellites ~ width", families.Poisson, {}, r"write Poisson\(\)"),
        ("satellites ~ width", families.Tweedie(), {}, 'use family="tweedie"'),
    ],
)
def test_refusals(formula, family, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.glm(formula, crabs, family, **options)


def test_bad_fit_options_are_refused():
    model = qt.glm("foodexp ~ income", engel)
    with pytest.raises(qt.InputError, match="needs groups="):
        model.fit(cov_type="cluster")
    with pytest.raises(qt.InputError, match="Did you mean 'HC3'"):
        model.fit(cov_type="hc3")
    with pytest.raises(TypeError, match="scale"):
        model.fit(scale="X2")


def test_the_negative_binomial_is_the_same_in_any_units():
    result = qt.glm("satellites ~ I(width + 2000)", crabs, "negative_binomial").fit()
    assert_allclose(result.predict(), fitted("negative_binomial").predict(), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-6, 1e8])
def test_the_tweedie_power_is_the_same_in_any_units(unit):
    result = fitted("tweedie").refit(melbourne.assign(rise=melbourne.rise * unit))
    assert result.power == pytest.approx(fitted("tweedie").power, abs=1e-6)


def test_a_large_tweedie_sample_recovers_its_parameters(rng):
    y = rng.gamma(rng.poisson(1.0, 42_000) * 1.5, 2.0)
    result = qt.GLM(y, np.ones((len(y), 1)), "tweedie").fit()
    assert result.power == pytest.approx(3.5 / 2.5, abs=0.01)
    assert result.dispersion == pytest.approx(3**0.6 / 0.6, rel=0.02)


def test_a_tweedie_power_at_its_limit_names_the_gamma(rng):
    with pytest.warns(qt.QregWarning, match=r'limit of 1.99.*"gamma"'):
        qt.GLM(rng.lognormal(size=200), np.ones((200, 1)), "tweedie").fit()


def test_a_statsmodels_family_fixes_its_parameter_and_link():
    formula, data, *_ = CASES["tweedie"]
    free = fitted("tweedie")
    fixed = qt.glm(formula, data, families.Tweedie(var_power=free.power)).fit()
    assert fixed.dispersion == pytest.approx(free.dispersion, rel=1e-6)
    assert fixed.aic == pytest.approx(free.aic - 2)
    assert qt.glm("foodexp ~ log(income)", engel, families.Gamma()).family.link.name == "inverse"
    with pytest.warns(qt.QregWarning, match="fixes the negative binomial's α at 1"):
        qt.glm("satellites ~ width", crabs, families.NegativeBinomial(alpha=1))


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("mated", families.Binomial, families.links.LogLog()),
        ("mated", families.Binomial, families.links.CDFLink(stats.t(4))),
        ("w", families.Gamma, families.links.Power(0.25)),
        ("w", families.InverseGaussian, families.links.InverseSquared()),
    ],
)
def test_any_statsmodels_link(response, family, link):
    result = qt.glm(f"{response} ~ width", crabs, family(link, check_link=False)).fit()
    theirs = result.to_statsmodels().model.fit(tol=1e-14)
    assert_allclose(result.params, theirs.params, rtol=1e-5)


def test_underdispersed_counts_give_poisson_bands(rng):
    data = pd.DataFrame({"y": rng.binomial(60, 0.5, 300)})
    result = qt.glm("y ~ 1", data, "negative_binomial").fit()
    assert result.alpha == 0
    assert "α is 0" in str(result)
    assert_allclose(
        result.predict_interval().iloc[0], stats.poisson.ppf([0.05, 0.95], data.y.mean())
    )


def test_a_mean_outside_the_range_is_refused_not_returned():
    far = pd.DataFrame({"income": [1e6]})
    assert fitted("gamma").predict(far).item() > 0
    with pytest.raises(qt.InputError, match=r"inverse link gives no mean.*log link"):
        fitted("gamma_inverse").predict(far)


@pytest.mark.parametrize(
    ("response", "family", "value"), [("mated", "binomial", 1), ("satellites", "poisson", 0)]
)
def test_separation_names_the_term(response, family, value):
    data = crabs.assign(**{response: crabs[response].mask(crabs.w == 3, value)})
    with pytest.warns(qt.ConvergenceWarning, match=r"exists for 'C\(w\)\[T.3\]', because"):
        result = qt.glm(f"{response} ~ width + C(w)", data, family).fit()
    assert not result.converged
    assert "Separation" in str(result)
    assert result.predict_interval(parameter_uncertainty=True).notna().all(axis=None)


def test_reaching_maxiter_warns():
    with pytest.warns(qt.ConvergenceWarning, match="maxiter"):
        assert not qt.glm("mated ~ width", crabs, "binomial").fit(maxiter=1).converged


def test_an_optimum_on_the_edge_warns():
    with pytest.warns(qt.ConvergenceWarning, match="edge of the means.*logit link"):
        qt.glm("mated ~ width", crabs, "binomial", link="identity").fit()


def test_overdispersion_is_said_in_a_warning_and_the_summary():
    with pytest.warns(qt.QregWarning, match="3.18 times.*negative_binomial"):
        result = qt.glm("satellites ~ width", crabs, "poisson").fit()
    text = " ".join(str(result).split())
    assert "negative binomial" in text
    assert f"covers {coverage(result.predict_interval(), crabs.satellites):.1%}" in text


def test_overdispersed_trials_warn(rng):
    data = pd.DataFrame({"y": rng.binomial(20, rng.beta(3, 3, 100)), "n": 20})
    with pytest.warns(qt.QregWarning, match="Overdispersion"):
        qt.glm("y ~ 1", data, "binomial", trials="n").fit()


def test_sparse_poisson_counts_are_not_called_overdispersed(rng):
    for _ in range(40):
        x = rng.normal(size=300)
        qt.GLM(rng.poisson(np.exp(2 * x - 3)), np.column_stack([x**0, x]), "poisson").fit()


def test_fractional_counts_warn_and_have_no_likelihood():
    with pytest.warns(qt.QregWarning, match="not a whole number.*exposure="):
        assert qt.glm("rate ~ size", sizes, "poisson").fit().llf == -np.inf


def test_a_discrete_band_reports_what_it_attains():
    result = fitted("poisson")
    band, law = result.predict_interval(coverage=0.8), stats.poisson(result.predict())
    expected = law.cdf(band["upper"]) - law.cdf(band["lower"] - 1)
    assert_allclose(result.attained_coverage(coverage=0.8), expected)
    assert_allclose(fitted("gamma").attained_coverage(), 0.9)


@pytest.mark.parametrize("case", [*ONE_PER_FAMILY, "binomial_shares", "gamma_inverse"])
def test_parameter_uncertainty_widens_the_band(case):
    result, new = fitted(case), CASES[case][1][:10]
    plain, wide = (
        result.predict_interval(new, parameter_uncertainty=flag) for flag in (False, True)
    )
    assert (wide["lower"] <= plain["lower"]).all()
    assert (wide["upper"] >= plain["upper"]).all()
    if not result.family.discrete:
        assert 1 < (np.ptp(wide.values, axis=1) / np.ptp(plain.values, axis=1)).mean() < 1.05


def test_parameter_uncertainty_is_the_lognormal_mixture_even_where_it_dominates(rng):
    result, new = fitted("poisson_exposure"), pd.DataFrame({"size": [33.0], "crabs": [1000.0]})
    draws = rng.multivariate_normal(result.params, result.cov_params(), 200_000) @ [1, 33]
    expected = np.quantile(rng.poisson(1000 * np.exp(draws)), [0.05, 0.95])
    assert_allclose(
        result.predict_interval(new, parameter_uncertainty=True).iloc[0], expected, 3e-3
    )


@pytest.mark.parametrize("n", [60, 1500])
def test_parameter_uncertainty_for_a_tweedie_matches_simulation(n, rng):
    def draw(mean, dispersion):
        return rng.gamma(rng.poisson(2 * mean**0.5 / dispersion), dispersion * mean**0.5 / 2)

    x = np.column_stack([np.ones(n), np.linspace(-1, 1, n)])
    result = qt.glm(
        "y ~ x", {"x": x[:, 1], "y": draw(np.exp(1 + 2 * x[:, 1]), 1.0)}, "tweedie"
    ).fit()
    band = result.predict_interval({"x": [-1, 1.5]}, parameter_uncertainty=True)
    power, size = result.family.parameter, 400_000
    mean = np.exp(rng.multivariate_normal(result.params, result.cov_params(), size) @ [1, 1.5])
    dispersion = result.dispersion * n / rng.chisquare(result.df_resid, size)
    amounts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    y = rng.gamma(
        amounts * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    )
    assert band.lower[0] == 0
    assert_allclose(band.iloc[1], np.quantile(y, [0.05, 0.95]), 0.01)


def test_parameter_uncertainty_restores_coverage_in_small_gamma_samples(rng):
    x = np.column_stack([np.ones(12), np.linspace(-1, 1, 12)])
    held = np.zeros(2)
    for _ in range(100):
        result = qt.GLM(rng.gamma(5, np.exp(x[:, 1]) / 5), x, "gamma").fit()
        for flag in (0, 1):
            band = result.predict_interval(x[-1:], parameter_uncertainty=bool(flag)).to_numpy()
            held[flag] += np.ptp(special.gammainc(5, band * 5 / np.e)) / 100
    assert held[0] < 0.82
    assert held[1] == pytest.approx(0.9, abs=0.03)


def test_the_plot_of_the_mean_draws_its_limits():
    result = fitted("negative_binomial")
    ax = result.plot_confidence(alpha=0.1, points=False)
    limits = result.predict_confidence({"width": ax.lines[0].get_xdata()}, alpha=0.1)
    for line, column in zip(ax.lines, ["estimate", "conf_low", "conf_high"], strict=True):
        assert_allclose(line.get_ydata(), limits[column])
    assert len(ax.collections) == 1
    assert ax.get_legend().get_texts()[1].get_text() == "90% confidence, pointwise"


def test_a_confidence_limit_beyond_the_links_domain_is_the_end_of_the_range():
    data = {"y": [1.0, 30.0, 0.2, 0.1]}
    limits = qt.glm("y ~ 1", data, "gamma", link="inverse").fit().predict_confidence().iloc[0]
    assert 0 < limits["conf_low"] < limits["estimate"] < limits["conf_high"] == np.inf


def test_an_exact_fit_has_coefficients_but_no_bands():
    result = qt.glm("y ~ x", {"x": [1.0, 2.0], "y": [3.0, 5.0]}).fit()
    assert_allclose(result.params, [1, 2])
    assert result.bse.isna().all()
    assert "Intercept" in str(result)
    with pytest.raises(qt.EstimationError, match="fits every row exactly"):
        result.predict_interval()


def test_an_aliased_column_is_dropped():
    with pytest.warns(qt.QregWarning, match="Aliased"):
        result = qt.glm("foodexp ~ log(income) + log(2 * income)", engel, "gamma").fit()
    assert_allclose(result.bse, [*fitted("gamma").bse, np.nan])
    assert_allclose(result.to_statsmodels().bse, fitted("gamma").bse)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("foodexp ~ w + g", engel, {}, "not nested"),
        ("foodexp ~ income + w", engel, {"offset": "g"}, "not nested"),
        ("foodexp ~ income + w", engel[1:], {}, "235 and 234 rows"),
        ("foodexp ~ income + w", engel, {"family": "gamma"}, "not nested in a gamma fit"),
        ("foodexp ~ I(income + 1)", engel, {}, "same number of parameters"),
    ],
)
def test_a_likelihood_ratio_needs_nested_fits(formula, data, options, message):
    with pytest.raises(qt.InputError, match=message):
        fitted("gaussian").test_nested(qt.glm(formula, data, **options).fit())


@pytest.mark.parametrize("case", [*ONE_PER_FAMILY, "poisson_exposure", "gamma_weights"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_to_statsmodels_reports_our_errors(case, cov_type):
    from statsmodels.genmod.generalized_linear_model import GLMResultsWrapper
    from statsmodels.iolib.summary2 import summary_col

    ours = fitted(case, cov_type)
    theirs, slope = ours.to_statsmodels(), ours.params.index[1]
    assert isinstance(theirs, GLMResultsWrapper)
    for name in ("params", "bse", "pvalues", "llf", "aic"):
        assert_allclose(getattr(theirs, name), getattr(ours, name), err_msg=name)
    assert_allclose(theirs.fittedvalues * (sizes.crabs if "trials" in case else 1), ours.predict())
    assert theirs.t_test([0, 1]).sd.item() == pytest.approx(ours.bse[slope])
    assert f"({ours.bse[slope]:.4f})" in str(summary_col([theirs]))
    assert cov_type in str(theirs.summary())


def test_marginal_effects_use_our_covariance():
    ours = fitted("poisson", "cluster")
    effects, x = ours.to_statsmodels().get_margeff(), ours.sample.rows.exog["mean"]
    mean, slope = ours.predict().to_numpy(), ours.params["width"]
    gradient = slope * mean @ x / len(x) + [0, mean.mean()]
    assert effects.margeff == pytest.approx([slope * mean.mean()])
    assert effects.margeff_se == pytest.approx([np.sqrt(gradient @ ours.cov_params() @ gradient)])


def test_an_inverse_gaussian_fit_keeps_to_the_data_though_a_wild_maximum_is_higher(rng):
    """A steep line through one tiny response overshoots the other rows at a bounded cost."""
    x = np.linspace(-1, 1, 30)
    y, exog = rng.wald(np.exp(x), 10), np.c_[np.ones(30), x]
    y[0] = 1e-3

    def deviance(coefficients):
        return np.sum((y * np.exp(-exog @ coefficients) - 1) ** 2 / y)

    found = qt.GLM(y, exog, "inverse_gaussian").fit().params.to_numpy()
    assert deviance(np.array([100 + np.log(y[0]), 100])) < deviance(found)
    assert_allclose(found, [0, 1], atol=0.3)
