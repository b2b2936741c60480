import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from statsmodels.nonparametric.smoothers_lowess import lowess

import qreg_toolkit as qt
from qreg_toolkit.solvers.mean_variance.smoothers import Smoother
from qreg_toolkit.solvers.neighbours import local_means
from tests.support.mean_variance import coverage, curved, labelled, spreading

NEW = curved(5000, seed=1)


@pytest.mark.parametrize("errors", ["normal", "t", "empirical"])
@pytest.mark.parametrize("method", ["loess", "knn"])
def test_smoothers_follow_the_mean_and_the_spread(method, errors):
    result = qt.mean_variance("y ~ x", curved(), mean=method, variance=method, errors=errors).fit()
    assert np.mean((result.predict(NEW) - NEW["mean"]) ** 2) < 0.04
    assert np.mean(np.abs(np.log(result.predict_variance(NEW) / NEW.sd**2))) < 0.4
    assert abs(coverage(result, NEW) - 0.9) < 0.03


def test_a_fixed_k_matches_the_libraries():
    data = curved(200).sort_values("x")
    loess = qt.mean_variance("y ~ x", data, mean="loess", k=50).fit()
    assert_allclose(loess.predict(), lowess(data.y, data.x, 0.25, it=0)[:, 1], atol=1e-8)
    knn = qt.mean_variance("y ~ x + z", data, mean="knn", k=9).fit()
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(9)).fit(data[["x", "z"]], data.y)
    assert_allclose(knn.predict(NEW[:50]), peer.predict(NEW[["x", "z"]][:50]))


@pytest.mark.parametrize("columns", [["x"], ["x", "z"], ["x", "dummy"]])
def test_loess_on_cells_is_close_to_exact_loess(columns):
    data = curved(20_000).assign(dummy=lambda d: 1.0 * (d.z > 1))
    points, y = data[columns].to_numpy(), data.y.to_numpy()
    smoother = Smoother("loess", 1000, points, y, None)
    assert not smoother.exact
    exact = local_means(points, y, points[:300], k=1000, kernel="tricube", degree=1)
    noise = np.std(exact - data["mean"][:300])
    assert np.std(smoother.predict(points[:300]) - exact) < 0.25 * noise


def test_loess_on_many_rows():
    result = qt.mean_variance("y ~ x", curved(20_000), mean="loess", variance="loess").fit()
    assert np.mean((result.predict(NEW) - NEW["mean"]) ** 2) < 0.002
    assert abs(coverage(result, NEW) - 0.9) < 0.015


def test_a_learner_that_memorises_its_rows_still_gets_honest_bands():
    tree = DecisionTreeRegressor()
    result = qt.mean_variance("y ~ x", curved(), mean=tree, variance=tree, errors="empirical").fit()
    assert result.resid.abs().max() == 0
    assert abs(coverage(result, NEW) - 0.9) < 0.03
    assert not hasattr(tree, "tree_")


def test_rows_of_a_group_share_a_fold():
    data = pd.concat([curved(200).assign(id=range(200))] * 4)
    for mean in ("knn", DecisionTreeRegressor()):
        result = qt.mean_variance("y ~ x", data, mean=mean, variance="~ 1", groups="id").fit()
        assert coverage(result, NEW) > 0.85


def test_a_learner_that_goes_negative_gives_a_positive_variance(engel):
    result = qt.mean_variance("foodexp ~ income", engel, variance=LinearRegression()).fit()
    assert (result.predict_variance({"income": [-1e4, 0, 400]}) > 100).all()
    assert result.tidy()["part"].unique().tolist() == ["mean"]


def test_a_learner_is_not_asked_when_no_new_row_is_complete():
    result = qt.mean_variance("y ~ x", curved(150), mean=LinearRegression()).fit()
    assert np.isnan(result.get_distribution({"x": [np.nan]}).mean()).all()


def test_a_flexible_variance_stays_flat_when_there_is_nothing_to_find():
    data = spreading(1000).assign(y=np.random.default_rng(1).normal(size=1000))
    variance = (
        qt.mean_variance("y ~ x", data, variance=DecisionTreeRegressor()).fit().predict_variance()
    )
    assert 0.6 < variance.quantile(0.01) <= variance.quantile(0.99) < 1.4


def test_forests_are_seeded_and_pickle_but_do_not_save(tmp_path):
    data = curved(150)
    model = qt.mean_variance("y ~ x + z", data, mean=RandomForestRegressor(5))
    result = model.fit()
    for other in (model.fit(), result.refit(data), pickle.loads(pickle.dumps(result))):
        pd.testing.assert_frame_equal(other.predict_interval(), result.predict_interval())
    assert not model.fit(rng=np.random.default_rng(1)).predict().equals(result.predict())
    assert not hasattr(result, "params")
    assert "RandomForestRegressor" in str(result)
    with pytest.raises(qt.InputError, match=r"holds a RandomForestRegressor.*pickle"):
        result.save(tmp_path / "fit")


@pytest.mark.parametrize("errors", ["t", "empirical"])
def test_smoothers_save(tmp_path, errors):
    options = {"mean": "loess", "variance": ("~ x", "knn"), "weights": "w", "errors": errors}
    result = qt.mean_variance("y ~ x + z", labelled(curved(150)), **options).fit()
    result.save(tmp_path / "fit")
    loaded = qt.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.predict_interval(NEW), result.predict_interval(NEW))
    assert str(loaded) == str(result)


def test_weights_reach_the_learner_or_are_refused():
    data = labelled(spreading())
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    learnt = qt.mean_variance("y ~ x", data, mean=pipeline, weights="w").fit()
    assert_allclose(learnt.predict(), qt.mean_variance("y ~ x", data, weights="w").fit().predict())
    with pytest.raises(qt.InputError, match=r"KNeighborsRegressor.fit takes no sample_weight"):
        qt.mean_variance("y ~ x", data, mean=KNeighborsRegressor(), weights="w").fit()


def test_unusable_learners_are_refused():
    class Broken:
        def fit(self, points, y):
            pass

        def predict(self, points):
            return np.full(len(points), np.nan)

    with pytest.raises(qt.EstimationError, match="Broken, must predict one finite number"):
        qt.mean_variance("y ~ x", spreading(), mean=Broken()).fit()
    with pytest.raises(qt.InputError, match=r"write LinearRegression\(\)"):
        qt.mean_variance("y ~ x", spreading(), mean=LinearRegression)
