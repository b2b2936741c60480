import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.genmod import families
from statsmodels.regression.linear_model import OLS

import qreg_toolkit as qt
from tests.support.glm import crabs, engel, fitted, sizes

pytestmark = pytest.mark.filterwarnings("ignore:Overdispersion")

HOLED = engel.assign(income=engel.income.mask(engel.index % 9 == 0)).set_axis(engel.index[::-1] * 2)
GAMMA = families.Gamma(families.links.Log())
FITS = {
    "ols": lambda: smf.ols("foodexp ~ np.log(income) + C(w)", engel).fit(),
    "ols_hc3": lambda: smf.ols("foodexp ~ income", engel).fit(cov_type="HC3"),
    "ols_subset": lambda: smf.ols("foodexp ~ income", engel, subset=engel.w > 1).fit(),
    "wls_missing": lambda: smf.wls("foodexp ~ income", HOLED, weights=HOLED.w**2).fit(),
    "gamma": lambda: smf.glm("foodexp ~ income", HOLED, family=GAMMA, var_weights=HOLED.w).fit(),
    "frequencies": lambda: smf.glm("foodexp ~ income", engel, freq_weights=engel.w).fit(),
    "offset": lambda: smf.glm("foodexp ~ income", engel, offset=engel.w * 9.0).fit(),
    "trials": lambda: smf.glm(
        "mated + I(crabs - mated) ~ size", sizes, family=families.Binomial()
    ).fit(),
    "fixed_alpha": lambda: smf.glm(
        "satellites ~ width", crabs, family=families.NegativeBinomial(alpha=1)
    ).fit(),
    "logit": lambda: smf.logit("mated ~ width + dark", crabs).fit(disp=0),
    "poisson": lambda: smf.poisson("satellites ~ size", sizes, exposure=sizes.crabs).fit(disp=0),
}


@pytest.mark.parametrize("name", FITS)
def test_the_fit_is_taken_over(name):
    theirs = FITS[name]()
    ours = qt.from_statsmodels(theirs)
    pd.testing.assert_series_equal(ours.params, theirs.params, rtol=1e-4)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-4)
    assert len(ours.predict_interval()) == len(theirs.model.endog)


def test_a_negative_binomial_keeps_its_alpha():
    theirs = smf.negativebinomial("satellites ~ width", crabs).fit(disp=0, method="newton")
    ours = qt.from_statsmodels(theirs)
    assert_allclose([*ours.params, ours.alpha], theirs.params, rtol=1e-6)


def test_exposure_and_trials_are_traced_to_their_columns():
    new = pd.DataFrame({"size": [26.0], "crabs": [100]})
    for name, case in [("poisson", "poisson_exposure"), ("trials", "binomial_trials")]:
        band = qt.from_statsmodels(FITS[name]()).predict_interval(new)
        assert_allclose(band, fitted(case).predict_interval(new))


def test_clusters_are_kept_and_other_covariances_are_named():
    model = smf.ols("foodexp ~ income", engel)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": engel.g})
    assert_allclose(qt.from_statsmodels(clustered).bse, clustered.bse * np.sqrt(233 / 234))
    with pytest.warns(qt.QregWarning, match="HAC covariance has no counterpart"):
        qt.from_statsmodels(model.fit(cov_type="HAC", cov_kwds={"maxlags": 1}))


def test_a_quantile_regression_becomes_exact():
    ours = qt.from_statsmodels(smf.quantreg("foodexp ~ income", engel).fit(0.9))
    assert_allclose(ours.params, [67.350872, 0.68629948], rtol=1e-7)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.IterationLimitWarning")
def test_a_wrong_quantile_regression_is_pointed_out():
    theirs = smf.quantreg("foodexp ~ income + I(income**2) + I(income**3)", engel).fit(0.9)
    with pytest.warns(qt.QregWarning, match="exact optimum's is 3265.61"):
        qt.from_statsmodels(theirs)


def test_a_reversed_outcome_and_a_quasi_likelihood_scale_are_pointed_out():
    theirs = smf.glm("dark ~ width", crabs, family=families.Binomial()).fit()
    with pytest.warns(qt.QregWarning, match="'yes' is the success"):
        assert_allclose(qt.from_statsmodels(theirs).params, -theirs.params)
    quasi = smf.glm("satellites ~ width", crabs, family=families.Poisson()).fit(scale="X2")
    with pytest.warns(qt.QregWarning, match="scale of 3.18"):
        qt.from_statsmodels(quasi)


def test_the_callers_function_is_found():
    def thousands(x):
        return x / 1000

    theirs = smf.ols("foodexp ~ thousands(income)", engel).fit()
    assert_allclose(qt.from_statsmodels(theirs).params, theirs.params)


def test_edited_data_are_refused():
    data = engel.copy()
    theirs = smf.ols("foodexp ~ income", data).fit()
    data["foodexp"] = data.foodexp + 1
    with pytest.raises(qt.InputError, match="no longer holds"):
        qt.from_statsmodels(theirs)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: smf.ols("foodexp ~ income", engel), r"Call its fit\(\) first"),
        (lambda: smf.rlm("foodexp ~ income", engel).fit(), "not a fit of RLM"),
        (lambda: OLS(engel.foodexp, engel[["income"]]).fit(), "made from a formula"),
        (lambda: smf.ols("foodexp ~ income", engel).fit_regularized(alpha=1), "regularised"),
        (lambda: smf.glm("foodexp ~ income", engel).fit_constrained("income = 1"), "constrained"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(qt.InputError, match=message):
        qt.from_statsmodels(make())


def test_a_logged_column_as_offset_is_read_from_new_data():
    theirs = smf.poisson("satellites ~ size", sizes, offset=np.log(sizes.crabs)).fit(disp=0)
    new = pd.DataFrame({"size": [26.0], "crabs": [100]})
    expected = theirs.predict(new, offset=np.log(new.crabs))
    assert_allclose(qt.from_statsmodels(theirs).predict(new), expected, rtol=1e-6)


def test_a_probit_and_a_geometric_fit_are_taken_over():
    probit = smf.probit("mated ~ width", crabs).fit(disp=0)
    geometric = smf.negativebinomial("satellites ~ width", crabs, loglike_method="geometric")
    for theirs in (probit, geometric.fit(disp=0, method="newton")):
        assert_allclose(qt.from_statsmodels(theirs).params, theirs.params, rtol=1e-5)
