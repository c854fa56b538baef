"""Saved results open whole, and bad files get a clear error."""

import dataclasses
import datetime as dt
import io
import json
import pickle
import shutil
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import saved
from helpers import DATA, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

import alekit
from alekit import Explainer
from alekit._storage.schema import SCHEMA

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


FILES = sorted((path.parent.name, path.stem) for path in DATA.glob("version_*/*.alekit"))


@pytest.mark.parametrize(("version", "kind"), FILES)
def test_files_of_every_version_give_the_tables_that_they_gave(version, kind, tmp_path):
    result = alekit.load(DATA / version / f"{kind}.alekit")
    expected = json.loads((DATA / version / "tables.json").read_text())[kind]
    assert saved.tables_of(result, expected) == expected
    assert saved.tables_of(saved_and_loaded(result, tmp_path), expected) == expected
    if isinstance(result, alekit.Effects):
        alekit.report(tmp_path / "old.html", result)
        assert result.ranked()[0].term in (tmp_path / "old.html").read_text("utf-8")


def test_version_1_nulls_serve_rs_convention(tmp_path):
    fx, null = (alekit.load(DATA / "version_1" / f"{k}.alekit") for k in ("effects", "noise"))
    explainer = saved.linear(convention="r")
    today = explainer.effects(p_values=null)
    assert_frame_equal(fx.statistics()[list(today.statistics())], today.statistics())
    assert_allclose(fx.table().ale, today.table().ale)
    with pytest.raises(ValueError, match="pass convention='r'"):
        saved.linear().effects(p_values=null)

    path = Path(shutil.copy(DATA / "version_1" / "checkpoint.alekit", tmp_path))
    before = alekit.load(path).table()
    resumed = explainer.null_distribution(n_draws=9, checkpoint=path)
    assert_frame_equal(resumed.table()[: len(before)], before)
    assert (len(before), len(resumed.table()), len(resumed.failures)) == (4, 17, 1)


def test_the_schema_holds_every_field_and_is_documented():
    page = (DATA.parents[1] / "docs" / "files.md").read_text("utf-8")
    for name, (cls, keys) in SCHEMA.items():
        stored = {holds.field or key for key, holds in keys.items()} | {"about"}
        assert {field.name for field in dataclasses.fields(cls)} <= stored
        section = page.partition(f"### `{name}`")[2].partition("\n#")[0]
        assert [key for key in keys if f"`{key}`" not in section] == []


def test_arrays_open_with_numpy_and_odd_names_stay_names(tmp_path):
    X, y = numbers(40, 3)
    X.columns = ["$array", "../up", "$$"]
    explainer = Explainer(LinearRegression().fit(X, y), X, y)
    for name in X:
        null = explainer.null_distribution(name, n_draws=3)
        assert_frame_equal(saved_and_loaded(null, tmp_path).table(), null.table())
    (fx := explainer.effects()).save(tmp_path / "fx.alekit")
    with np.load(tmp_path / "fx.alekit") as arrays:
        assert_array_equal(arrays["arrays/terms/1/values"][0], fx["../up"].values)


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)


def claiming(length):
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def manifest(version=1, result=None):
    return json.dumps({"format": "alekit", "version": version, "kind": "effects", "result": result})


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
        (lambda path, _: zipped(path, manifest_json=manifest(3)), "newer alekit"),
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
                path,
                manifest_json=manifest(
                    1, {"record": ["Effects", {"a": {"array": ["<f8", [10**12], 0]}}]}
                ),
                arrays_bin="",
            ),
            "damaged",
        ),
        (
            lambda path, _: zipped(
                path, manifest_json=manifest(2, {"$array": "a.npy"}), a_npy=claiming(10**12)
            ),
            "damaged",
        ),
    ],
)
def test_bad_files(make, message, tmp_path):
    make(tmp_path / "bad.alekit", (DATA / "version_1" / "effects.alekit").read_bytes())
    with pytest.raises(ValueError, match=message):
        alekit.load(tmp_path / "bad.alekit")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fx.alekit"
    path.write_text("old")

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        saved.linear().effects().save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("fx.alekit", "old")]
