import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.iolib.summary2 import summary_col

import qreg_toolkit as qt
from tests.support.glm import crabs, engel

LINE = "foodexp ~ income + w"
FITS = {
    "quantreg": lambda: qt.quantreg(LINE, engel).fit(0.9),
    "bootstrap": lambda: qt.quantreg(LINE, engel).fit(cov_type="boot", n_boot=20),
    "mean_variance": lambda: qt.mean_variance(LINE, engel).fit(iterate=True),
    "clustered": lambda: qt.glm(LINE, engel, groups="g").fit(),
    "offset": lambda: qt.glm(LINE, engel, offset="g").fit(cov_type="HC3"),
}


@pytest.mark.parametrize("name", FITS)
def test_statsmodels_reports_our_errors(name):
    ours = FITS[name]()
    exported = pickle.loads(pickle.dumps(ours.to_statsmodels()))
    assert_allclose(exported.conf_int(), ours.conf_int())
    assert_allclose(exported.t_test("w = 0").pvalue, ours.pvalues["w"])
    assert f"({ours.bse['income']:.4f})" in str(summary_col([exported]))
    # In a linear model, marginal effects are the slopes.
    margins = exported.get_margeff()
    assert margins.summary_frame().index.tolist() == ["income", "w"]
    assert_allclose(margins.margeff, ours.params[1:])
    assert_allclose(margins.margeff_se, ours.bse[1:])
    assert "income" in str(exported.get_margeff(at="mean", method="eyex").summary())


def test_marginal_effects_match_statsmodels_own_fit():
    theirs = smf.logit("mated ~ width + dark", crabs).fit(disp=0).get_margeff(dummy=True)
    exported = qt.glm("mated ~ width + dark", crabs, "binomial").fit().to_statsmodels()
    assert_allclose(exported.get_margeff(dummy=True).summary_frame(), theirs.summary_frame(), 1e-5)


@pytest.mark.parametrize("offset", [crabs.w / 2, 0.7 + 0 * crabs.w, 1 + 0 * crabs.w])
def test_marginal_effects_include_an_offset(offset):
    fit = qt.glm("mated ~ width", crabs, "binomial", offset=offset).fit()

    def effect(b):
        p = expit(b[0] + b[1] * crabs.width + offset)
        return b[1] * (p * (1 - p)).mean()

    b = fit.params.to_numpy()
    gradient = np.array([effect(b + h) - effect(b - h) for h in 1e-6 * np.eye(2)]) / 2e-6
    margins = fit.to_statsmodels().get_margeff()
    assert_allclose(margins.margeff, [effect(b)])
    assert_allclose(margins.margeff_se, [np.sqrt(gradient @ fit.cov_params() @ gradient)], 1e-6)
