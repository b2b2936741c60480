import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import qreg_toolkit as qt


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.random(300), "w": 500 * rng.integers(1, 9, 300)})
    data["y"] = rng.gamma(4, np.exp(data["x"]) / 4)
    return data.assign(count=rng.poisson(3 * data["y"]), id=range(300))


@pytest.mark.parametrize("cov_type", [None, "HC0", "HC1", "HC2"])
def test_errors_are_the_sandwich_of_weighted_least_squares(survey, cov_type):
    fit = qt.glm("y ~ x", survey, weights="w").fit(cov_type=cov_type)
    expected = smf.wls("y ~ x", survey, weights=survey["w"]).fit(cov_type=cov_type or "HC3")
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.bse, expected.bse)
    assert_allclose(fit.to_statsmodels().bse, expected.bse)


@pytest.mark.parametrize(("y", "family"), [("y", "gamma"), ("count", "negative_binomial")])
def test_bands_are_those_of_the_population_and_errors_those_of_the_sample(survey, y, family):
    fit = qt.glm(f"{y} ~ x", survey, family, weights="w", groups="id").fit()
    population = survey.loc[survey.index.repeat(survey["w"] // 500)]
    expected = qt.glm(f"{y} ~ x", population, family, groups="id").fit()
    new = {"x": [0.1, 0.9]}
    assert_allclose(fit.predict_interval(new), expected.predict_interval(new), rtol=1e-6)
    assert_allclose(fit.bse, expected.bse, rtol=1e-6)
    assert "sampling weights" in str(fit.summary())


def test_what_is_wrong_for_a_survey_is_refused(survey):
    model = qt.glm("y ~ x", survey, weights="w")
    with pytest.raises(qt.InputError, match="Classical"):
        model.fit(cov_type="nonrobust")
    with pytest.raises(qt.InputError, match="wald_test"):
        model.fit().test_nested(qt.glm("y ~ 1", survey, weights="w").fit())
    with pytest.raises(qt.InputError, match="not both"):
        qt.glm("y ~ x", survey, weights="w", freq_weights="w")


def test_the_estimator_takes_its_sample_weight_as_sampling_weights(survey):
    from qreg_toolkit.sklearn import GLMRegressor

    fitted = GLMRegressor().fit(survey[["x"]], survey["y"], sample_weight=survey["w"])
    expected = smf.wls("y ~ x", survey, weights=survey["w"]).fit(cov_type="HC3")
    assert_allclose(fitted.results_.bse, expected.bse)
