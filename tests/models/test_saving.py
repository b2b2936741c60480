import copy
import importlib
import inspect
import json
import os
import pickle
import pkgutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy.special import expit  # noqa: F401  (a formula calls it)

import qreg_toolkit as qt
from qreg_toolkit import models
from qreg_toolkit.models.base import Results
from qreg_toolkit.models.file_format import checksum
from qreg_toolkit.models.model import Model
from tests.saved.write import FOLDER, KINDS, predictions
from tests.support.design import mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore:.*dispers:qreg_toolkit.errors.QregWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qreg"


@pytest.fixture
def saved(path):
    qt.glm("y ~ bs(x, df=4) + g", mixed_frame()).fit().save(path)
    return path


def edit_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members["model.json"])
        change(manifest)
        manifest["checksum"] = checksum(manifest, archive)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_of_every_kind_behave_as_the_original(kind, path):
    results = KINDS[kind](mixed_frame())
    results.save(path)
    for twin in (qt.load(path), pickle.loads(pickle.dumps(results)), copy.deepcopy(results)):
        assert type(twin) is type(results)
        assert_array_equal(predictions(twin), predictions(results))
        assert str(twin.summary()) == str(results.summary())
    assert_allclose(predictions(qt.load(path).refit(results.sample.frame)), predictions(results))


@pytest.mark.parametrize("kind", KINDS)
def test_committed_files_still_predict_what_they_did(kind):
    expected = json.loads((FOLDER / f"{kind}.json").read_text())
    assert_allclose(predictions(qt.load(FOLDER / f"{kind}.qreg")), expected, rtol=1e-7)


def descendants(base):
    return {kind for child in base.__subclasses__() for kind in (child, *descendants(child))}


def test_every_kind_of_model_and_of_result_has_a_committed_file():
    for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
        importlib.import_module(module.name)
    loaded = [qt.load(file) for file in FOLDER.glob("*.qreg")]
    ours = [kind for kind in descendants(Model) | descendants(Results) if "qreg" in kind.__module__]
    assert {k.kind for k in ours if issubclass(k, Model)} == {fit.model.kind for fit in loaded}
    concrete = {kind for kind in ours if issubclass(kind, Results) and not inspect.isabstract(kind)}
    assert concrete == set(map(type, loaded))


def test_a_new_process_predicts_identically(saved):
    new = {"x": [0.1, 2.5], "g": ["c", "a"]}
    code = f"import qreg_toolkit as qt; print(qt.load({str(saved)!r}).predict({new}).tolist())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    fresh = qt.glm("y ~ bs(x, df=4) + g", mixed_frame()).fit()
    assert json.loads(done.stdout) == fresh.predict(new).tolist()


def test_a_file_holds_json_and_plain_arrays_of_the_used_columns_only(path):
    data = mixed_frame().assign(secret="hidden")
    data.loc[0, ["y", "g"]] = np.nan, "dropped"
    qt.glm("y ~ x + g", data).fit().save(path)
    with zipfile.ZipFile(path) as archive:
        text = archive.read("model.json").decode()
        arrays = [name for name in archive.namelist() if name != "model.json"]
        assert all(np.load(archive.open(name)).dtype.kind in "fib" for name in arrays)
    assert json.loads(text)["version"] == 1
    assert not any(word in text for word in ("secret", "hidden", "dropped"))


DAYS = pd.date_range("2020-03-01", periods=60, tz="Europe/Paris")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", None, "$b"] * 20, name="$name"),
        DAYS,
        DAYS.tz_localize(None).to_period("D"),
        pd.Index(DAYS.date),
        pd.MultiIndex.from_product([["a", "b"], DAYS[:30]], names=["g", None]),
        pd.CategoricalIndex(pd.cut(np.arange(60), 3)),
        pd.Index([1, None] * 30, dtype="Int64"),
        pd.Index([(1, "a"), 2.5] * 30, tupleize_cols=False),
    ],
    ids=lambda index: f"{type(index).__name__} {index.dtype}"[:30],
)
def test_any_index_and_column_type_survives(index, path):
    data = mixed_frame().assign(t=DAYS, span=lambda d: pd.to_timedelta(d.z, "h"))
    data = data.assign(band=pd.cut(data.x, 3), month=DAYS.floor("28D")).set_axis(index)
    formula = "y ~ I(t - t.min()) + I(span - span.min()) + band + C(month) + flag + C(g, Sum)"
    results = qt.glm(formula, data).fit()
    results.save(path)
    loaded = qt.load(path)
    assert_series_equal(loaded.resid, results.resid, check_exact=True, check_freq=False)
    assert_series_equal(loaded.predict(data[7:9]), results.predict(data[7:9]), check_exact=True)
    assert_frame_equal(loaded.sample.frame, results.sample.frame, check_freq=False)


def test_constants_and_library_functions_need_nothing_at_load(path):
    def fit_and_save():
        from scipy import special  # noqa: F401

        knots, codes = np.array([2.0, 3.0]), {1: 0.5, 2: 4, 3: 5}  # noqa: F841
        formula = "y ~ bs(x, knots=knots) + k.map(codes) + expit(z) + special.erf(z)"
        results = qt.glm(formula, mixed_frame()).fit()
        results.save(path)
        return results

    expected = predictions(fit_and_save())
    assert_array_equal(predictions(qt.load(path)), expected)


def test_the_callers_own_function_must_be_given_again_unchanged(path):
    def fit_and_save():
        bend = lambda v: v**2  # noqa: E731, F841
        results = qt.glm("y ~ bend(x)", mixed_frame()).fit()
        with pytest.warns(qt.QregWarning, match="lacks your bend"):
            results.save(path)
        return results

    expected = predictions(fit_and_save())
    with pytest.raises(qt.InputError, match=r"your own 'bend'.*names="):
        qt.load(path)
    with pytest.raises(qt.InputError, match="bend is not what it was"):
        qt.load(path, names={"bend": np.sqrt})
    assert_array_equal(predictions(qt.load(path, names={"bend": np.square})), expected)
    bend = lambda v: v * v  # noqa: E731, F841
    assert_array_equal(predictions(qt.load(path)), expected)


def test_a_scikit_learn_learner_is_refused_and_the_old_file_stays(saved):
    from sklearn.linear_model import LinearRegression

    before = saved.read_bytes()
    results = qt.mean_variance("y ~ x", mixed_frame(), mean=LinearRegression()).fit()
    with pytest.raises(qt.InputError, match=r"LinearRegression.*pickle"):
        results.save(saved)
    assert saved.read_bytes() == before


def test_an_index_of_unknown_objects_is_refused(path):
    results = qt.glm("y ~ x", mixed_frame().set_axis([object()] * 60)).fit()
    with pytest.raises(qt.InputError, match="only JSON and arrays"):
        results.save(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch, failure):
    def fail(*args, **kwargs):
        raise failure

    before, results = saved.read_bytes(), qt.glm("y ~ x", mixed_frame()).fit()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(failure)):
        results.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes and links")
def test_saving_keeps_a_files_mode_and_follows_a_link(saved):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    qt.glm("y ~ 1", mixed_frame()).fit().save(link)
    assert saved.stat().st_mode & 0o777 == 0o600
    assert qt.load(saved).sample.formulas["mean"] == "y ~ 1"


def test_bad_paths_are_named(saved):
    with pytest.raises(qt.InputError, match="folder"):
        qt.load(saved).save(saved.parent)
    with pytest.raises(FileNotFoundError, match=r"absent.m"):
        qt.load(saved).save(Path(saved.parent, "absent", "m"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer.*Upgrade"),
        ({"results": "FutureResults"}, "does not have. Upgrade"),
        ({"format": "other"}, "not a saved qreg_toolkit result"),
        ({"sample": {}}, "damaged"),
    ],
)
def test_newer_and_foreign_files_are_explained(saved, change, message):
    edit_manifest(saved, lambda manifest: manifest.update(change))
    with pytest.raises(qt.InputError, match=message):
        qt.load(saved)


def test_damage_is_refused_or_harmless(saved):
    content, expected = saved.read_bytes(), predictions(qt.load(saved))
    rng = np.random.default_rng(0)
    for damaged in (
        b"",
        pickle.dumps({}),
        *(content[:n] for n in rng.integers(len(content), size=20)),
    ):
        saved.write_bytes(damaged)
        with pytest.raises(qt.InputError, match="truncated or damaged"):
            qt.load(saved)
    for place in rng.integers(len(content), size=150):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 0x11]) + content[place + 1 :])
        try:
            loaded = qt.load(saved)
        except qt.InputError:
            continue
        assert_array_equal(predictions(loaded), expected)
