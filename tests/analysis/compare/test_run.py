import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection

import qreg_toolkit as qt

FORMULA = "foodexp ~ income"


@pytest.fixture
def fits(engel):
    return {"ls": qt.glm(FORMULA, engel).fit(), "qr": qt.quantreg(FORMULA, engel).fit()}


@pytest.fixture(scope="module")
def melbourne(dataset):
    data = dataset("melbourne")
    models = {
        "ls": qt.glm("today ~ yesterday", data).fit(),
        "qr": qt.quantreg("today ~ bs(yesterday, df=5)", data).fit(),
    }
    return data, qt.compare(models)


def test_each_row_is_scored_once_by_a_fit_to_the_other_folds(fits, engel):
    found = qt.compare(fits)
    assert sorted(np.concatenate([test for _, test in found.folds])) == list(range(235))
    for train, test in found.folds:
        assert len(test) == 47 and not set(train) & set(test)
        line = np.polyfit(engel.income[train], engel.foodexp[train], 1)
        errors = engel.foodexp[test] - np.polyval(line, engel.income[test])
        assert_allclose(found.row_scores["mse", "ls"][test], errors**2)


def test_leaving_one_out_gives_the_press_statistic(engel):
    data = engel[:40]
    exog = np.c_[np.ones(40), data.income]
    hat = exog @ np.linalg.pinv(exog)
    press = ((data.foodexp - hat @ data.foodexp) / (1 - np.diag(hat))) ** 2
    found = qt.compare([qt.glm(FORMULA, data).fit()], cv=model_selection.LeaveOneOut())
    assert found.table.mse.item() == pytest.approx(press.mean())


def test_the_seed_or_the_folds_repeat_a_comparison(fits):
    found = qt.compare(fits, rng=3)
    pd.testing.assert_frame_equal(qt.compare(fits, rng=3).table, found.table)
    pd.testing.assert_frame_equal(qt.compare(fits, cv=found.folds).table, found.table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(found)).table, found.table)
    assert not qt.compare(fits, rng=4).table.equals(found.table)


def test_tuning_and_knots_are_chosen_again_in_the_fold(dataset):
    data = dataset("mcycle")
    # The test rows lie beyond the range of the spline's knots.
    train, test = np.arange(90), np.arange(90, 133)
    for make in (
        lambda rows: qt.local("accel ~ times", rows).fit(),
        lambda rows: qt.glm("accel ~ bs(times, df=6)", rows).fit(),
    ):
        expected = (data.accel[test] - make(data[:90]).predict(data[90:])) ** 2
        found = qt.compare([make(data)], cv=[(train, test)])
        assert_allclose(found.row_scores["mse"].squeeze(), expected)


def test_groups_stay_together_and_count_as_the_units_of_the_error(dataset):
    data = dataset("gapminder")
    models = {
        "log": qt.glm("lifeExp ~ log(gdpPercap)", data, groups="country").fit(),
        "plain": qt.glm("lifeExp ~ gdpPercap", data).fit(),
    }
    for cv in (4, model_selection.GroupKFold(4)):
        found = qt.compare(models, cv=cv)
        for train, test in found.folds:
            assert not set(data.country[train]) & set(data.country[test])
    losses = found.row_scores["pinball"]
    by_country = (losses.plain - losses.log).groupby(data.country).mean()
    assert found.table.difference_se["plain"] == pytest.approx(by_country.sem())
    assert qt.compare(models, groups=False).method == "5 shuffled folds"


def test_folds_in_time_never_fit_the_future(dataset):
    data = dataset("gapminder")
    found = qt.compare([qt.glm("lifeExp ~ gdpPercap", data).fit()], time=data.year, cv=3)
    assert len(found.folds) == 3
    for train, test in found.folds:
        assert data.year[train].max() < data.year[test].min()


def test_a_splitter_makes_the_folds(fits, engel):
    splitter = model_selection.TimeSeriesSplit(3)
    for ours, theirs in zip(
        qt.compare(fits, cv=splitter).folds, splitter.split(engel), strict=True
    ):
        assert [side.tolist() for side in ours] == [side.tolist() for side in theirs]


def test_repeated_folds_do_not_shrink_the_error(fits):
    once = qt.compare(fits)
    assert_allclose(qt.compare(fits, cv=once.folds * 3).table, once.table)


def test_a_frequency_weight_is_a_repeated_row(engel):
    data = engel.assign(w=np.arange(235) % 3)
    fits = [qt.glm(side, data[:150], freq_weights="w").fit() for side in (FORMULA, "foodexp ~ 1")]
    repeated = data[150:].loc[lambda rows: rows.index.repeat(rows.w)].drop(columns="w")
    assert_allclose(qt.compare(fits, data[150:]).table, qt.compare(fits, repeated).table)


def test_weights_count_in_the_fits_and_in_the_scores(engel):
    data = engel.assign(w=1 / engel.income)
    found = qt.compare([qt.quantreg(FORMULA, data, weights="w").fit()], q=0.5)
    losses = pd.Series(np.nan, data.index)
    for train, test in found.folds:
        fit = qt.quantreg(FORMULA, data.iloc[train], weights="w").fit()
        losses[test] = (data.foodexp[test] - fit.predict(data.iloc[test])).abs() / 2
    assert found.table.pinball.item() == pytest.approx(np.average(losses, weights=data.w))


def test_a_rare_category_leaves_out_its_row_for_every_model(engel):
    data = engel.assign(kind=["rare"] + ["common"] * 234)
    fits = [qt.quantreg(f"{FORMULA} + kind", data).fit(), qt.glm(FORMULA, data).fit()]
    with pytest.warns(qt.QregWarning, match="Left out for every model: 1 row.*'kind'"):
        found = qt.compare(fits)
    assert found.nobs == 234 and 0 not in found.row_scores.index


def test_models_that_dropped_different_rows_share_the_rest(engel):
    data = engel.assign(z=np.where(engel.index % 5, np.sin(engel.index), np.nan))
    found, expected = (
        qt.compare([qt.glm(side, rows).fit() for side in (FORMULA, f"{FORMULA} + z")])
        for rows in (data, data.dropna())
    )
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert "188 that they share" in found.notes[0]


def test_a_model_that_fails_in_a_fold_is_named_and_the_rest_are_scored(engel):
    data = engel[:12]
    fits = {
        "big": qt.glm("foodexp ~ poly(income, 7)", data).fit(),
        "ls": qt.glm(FORMULA, data).fit(),
    }
    with pytest.warns(qt.QregWarning, match="big was not scored. In fold 1"):
        found = qt.compare(fits, cv=2)
    assert found.table.loc["big"].isna().all() and list(found.failures) == ["big"]
    assert found.verdict.startswith("Only ls was scored")


def test_the_difference_is_a_paired_t_test(fits):
    found = qt.compare(fits, score="crps")
    test = stats.ttest_rel(found.row_scores["crps", "ls"], found.row_scores["crps", "qr"])
    gaps = found.differences().loc["ls"]
    assert gaps.difference / gaps.std_error == pytest.approx(test.statistic)
    assert gaps.p_value == pytest.approx(test.pvalue)
    assert_allclose([gaps.conf_low, gaps.conf_high], test.confidence_interval())
    assert found.verdict.startswith("qr is the clear winner by CRPS")


def test_the_verdict_on_near_ties_and_on_one_wild_row(fits, engel):
    models = {
        "qr": fits["qr"],
        "linear": qt.glm(FORMULA, engel, "gamma", link="identity").fit(),
        "curved": qt.glm(FORMULA, engel, "gamma").fit(),
    }
    verdict = qt.compare(models).verdict
    assert verdict.startswith("There is no clear winner")
    assert verdict.endswith(f"mostly because of one row (labelled {engel.income.idxmax()}).")
    same = qt.compare({"a": fits["ls"], "b": qt.glm("foodexp ~ I(3 * income)", engel).fit()})
    assert "have the same pinball loss" in same.verdict


def test_least_squares_fails_after_hot_days_and_the_summary_says_so(melbourne):
    data, found = melbourne
    assert found.table.coverage["ls"] == pytest.approx(0.9, abs=0.01)
    assert list(found.weak_spots.index) == ["ls"]
    assert "covers 90% overall, but only 61% where yesterday is 29 to" in found.summary().extra_txt
    inside = found.row_scores["coverage"]
    assert_allclose(
        found.coverage_by("yesterday", bins=[25]), inside.groupby(data.yesterday > 25).mean()
    )
    season = np.where(data.index % 365 < 60, "summer", "other")
    assert_allclose(found.coverage_by(season), inside.groupby(season).mean())


def test_a_right_band_seldom_has_a_weak_spot():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(30):
        data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"])
        alarms += len(qt.compare([qt.glm("y ~ x", data).fit()]).weak_spots)
    assert alarms <= 3


def test_the_plot_holds_the_bands_and_the_coverage_along_the_predictor(melbourne):
    found = melbourne[1]
    axes = {ax.get_title("left"): ax for ax in found.plot().axes}
    assert axes["ls"].get_ylim() == axes["qr"].get_ylim()
    line = next(line for line in axes["Coverage of the 90% band"].lines if line.get_label() == "ls")
    assert_allclose(line.get_ydata(), found.coverage_by("yesterday")["ls"])
    assert [ax.get_title("left") for ax in found.plot_diagnostics("ls").axes][1] == "Worm plot"


def test_the_summary_tells_models_of_one_kind_apart(engel):
    text = str(qt.compare([qt.glm(side, engel).fit() for side in (FORMULA, "log(foodexp) ~ 1")]))
    assert "Formula of Gaussian GLM (2): log(foodexp) ~ 1" in text
    assert "Transformed back to the scale of foodexp" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 1000}, "only 235"),
        ({"cv": [(range(100), range(90, 235))]}, "scores rows that it also fits"),
        ({"cv": model_selection.KFold(), "time": True}, "not both"),
        ({"q": 90}, "between 0 and 1"),
        ({"score": "aic"}, "'crps'"),
        ({"groups": "town"}, "Pass the column itself"),
        ({"time": ["May"] * 235}, "numbers or dates"),
        ({"weights": -np.ones(235)}, "weights"),
    ],
)
def test_bad_options_are_refused(fits, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.compare(fits, **options)


def test_what_cannot_be_compared_is_refused(fits, engel):
    with pytest.raises(qt.InputError, match="was fitted to 235 of the 235 rows"):
        qt.compare(fits, engel)
    with pytest.raises(qt.InputError, match="cannot be put on one scale"):
        qt.compare([fits["ls"], qt.glm("I(foodexp / income) ~ income", engel).fit()])
    with pytest.raises(qt.InputError, match="from_statsmodels"):
        qt.compare([fits["ls"].to_statsmodels()])
    with pytest.raises(qt.InputError, match="no model"):
        qt.compare({})
