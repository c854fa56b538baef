"""Saved results open whole, and bad files get a clear error."""

import datetime as dt
import json
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import DATA, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

import alekit
from alekit import Explainer

STEPS = np.arange(12)
DAYS = pd.date_range("2024-03-25", periods=12, tz="Europe/Paris")
TYPED = pd.DataFrame(
    {
        "zoned": DAYS,
        "dates": DAYS.date,
        "waits": pd.to_timedelta(STEPS, "h"),
        "flag": STEPS > 4,
        "text": list("ab1") * 4,
        "codes": pd.Categorical(STEPS % 3, [2, 0, 1]),
        "bands": pd.cut(STEPS, 3),
        "months": DAYS.tz_localize(None).to_period("M"),
        "stamps": pd.Categorical(DAYS[STEPS % 2]),
        "anything": [dt.time(9), Decimal("1.10"), "x", 3, (1, "a"), b"\xff"] * 2,
    }
)


def saved_and_loaded(result, tmp_path):
    result.save(tmp_path / "result.alekit")
    return alekit.load(tmp_path / "result.alekit")


def test_grids_and_groups_keep_their_types(tmp_path):
    explainer = Explainer(lambda d: d.zoned.dt.day * d.flag, TYPED)
    for result in (explainer.effects(), explainer.effects(by="bands"), explainer.interactions()):
        loaded = saved_and_loaded(result, tmp_path)
        assert_frame_equal(loaded.table(), result.table(), check_exact=True)
        assert repr(loaded) == repr(result)
        for term, effect in result.items():
            for found, expected in zip(loaded[term].grid, effect.grid, strict=True):
                assert [(type(p), p) for p in found] == [(type(p), p) for p in expected]


def test_a_loaded_result_gives_the_same_tables_and_report(tmp_path):
    X, y = numbers(80, 3)
    X, y = pl.from_pandas(X), y > 0
    explainer = Explainer(LogisticRegression().fit(X, y), X, y)
    null = explainer.null_distribution(method="noise")
    loaded_null = saved_and_loaded(null, tmp_path)
    assert loaded_null.table().equals(null.table())
    assert loaded_null.residual_distribution == null.residual_distribution
    assert_array_equal(loaded_null.residuals, null.residuals)
    fx = explainer.effects(bootstrap=5, p_values=loaded_null)
    for loaded in (saved_and_loaded(fx, tmp_path), pickle.loads(pickle.dumps(fx))):
        for table in ("table", "statistics", "regions", "scores", "coefficients"):
            assert getattr(loaded, table)().equals(getattr(fx, table)())
    alekit.report(tmp_path / "a.html", fx)
    alekit.report(tmp_path / "b.html", saved_and_loaded(fx, tmp_path))
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def version_1_explainer():
    # Exact arithmetic keeps the data, and so its fingerprint, the same on every machine.
    X = pd.DataFrame({"x": STEPS**2 / 4, "flag": STEPS % 2 == 1})
    y = 2 * X.x + 3 * X.flag + STEPS * 7 % 5 / 2
    return Explainer(LinearRegression().fit(X, y), X, y, n_bins=4)


def test_version_1_files_open(tmp_path):
    fx, null = (alekit.load(DATA / f"version_1_{kind}.alekit") for kind in ("effects", "null"))
    today = version_1_explainer().effects(p_values=null)
    assert_frame_equal(fx.statistics()[list(today.statistics())], today.statistics())
    assert_allclose(fx.table().ale, today.table().ale)
    assert fx["flag"].grid[0].tolist() == [False, True]
    assert (null.n_draws_ok, len(null.residuals), fx.about.bootstrap.n_replicates) == (9, 12, 20)
    assert fx.coefficients().term.tolist() == ["intercept", "x", "flag"]
    alekit.report(tmp_path / "old.html", fx)


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)


def manifest(version=1, result=None):
    return json.dumps({"format": "alekit", "version": version, "result": result})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, good: path.write_bytes(good[:-99]), "truncated or damaged"),
        (
            lambda path, good: path.write_bytes(good.replace(b"flag", b"flog")),
            "truncated or damaged",
        ),
        (lambda path, _: path.write_bytes(pickle.dumps([1])), "not an alekit result"),
        (lambda path, _: path.write_bytes(b""), "not an alekit result"),
        (lambda path, _: zipped(path, other="x"), "not an alekit result"),
        (lambda path, _: zipped(path, manifest_json=manifest(2)), "newer alekit"),
        (
            lambda path, _: zipped(path, manifest_json=manifest(), arrays_bin=bytes(2**26)),
            "would unpack",
        ),
        (
            lambda path, _: zipped(
                path, manifest_json=manifest(1, {"record": ["Popen", {}]}), arrays_bin=""
            ),
            "damaged",
        ),
        (
            lambda path, _: zipped(
                path, manifest_json=manifest(1, {"array": ["<f8", [10**12], 0]}), arrays_bin=""
            ),
            "damaged",
        ),
    ],
)
def test_bad_files(make, message, tmp_path):
    make(tmp_path / "bad.alekit", (DATA / "version_1_effects.alekit").read_bytes())
    with pytest.raises(ValueError, match=message):
        alekit.load(tmp_path / "bad.alekit")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fx.alekit"
    path.write_text("old")

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        version_1_explainer().effects().save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("fx.alekit", "old")]
