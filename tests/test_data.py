"""The model gets what the user gave, whatever the container and dtype."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_same_effects, curve, mixed, rise
from numpy.testing import assert_allclose, assert_array_equal

from alekit import Explainer

STEPS = np.arange(24) % 12
DAYS = pd.Timestamp("2024-03-25") + pd.to_timedelta(STEPS, "D")
COLUMNS = {
    "float32": STEPS.astype("float32") / 3,
    "uint8": STEPS.astype("uint8"),
    "huge integers": STEPS + 2**60,
    "nullable integers": pd.array([*STEPS[:-1], None], "Int32"),
    "nullable floats": pd.array([*STEPS[:-1], None], "Float64"),
    "nullable flags": pd.array([*(STEPS[:-1] > 5), None], "boolean"),
    "arrow integers": pd.array([*STEPS[:-1], None], "int64[pyarrow]"),
    "arrow times": pd.array(DAYS, "timestamp[us][pyarrow]"),
    "text": pd.array([*(f"v{i:02}" for i in STEPS[:-1]), None], "string"),
    "objects": pd.Series([f"v{i:02}" for i in STEPS], dtype=object),
    "boxed numbers": pd.Series(STEPS, dtype=object),
    "decimals": [Decimal(int(i)) / 10 for i in STEPS],
    "times": DAYS,
    "zoned times": DAYS.tz_localize("Europe/Paris"),
    "dates": DAYS.date,
    "durations": pd.to_timedelta(STEPS, "h"),
    "periods": DAYS.to_period("D"),
    "intervals": pd.cut(STEPS, 12),
    "ordered": pd.Categorical(STEPS, ordered=True),
}
ARROW_LACKS = ("periods", "intervals", "ordered")


def cells(table):
    return table["x"].to_pylist() if isinstance(table, pa.Table) else table["x"].to_list()


def schema(table):
    return list(table.dtypes.items()) if isinstance(table, pd.DataFrame) else table.schema


@pytest.mark.parametrize(
    ("kind", "library"),
    [
        (kind, library)
        for kind in COLUMNS
        for library in ("pandas", "polars", "pyarrow")
        if library == "pandas" or kind not in ARROW_LACKS
    ],
)
def test_every_dtype_reaches_the_model_unchanged(kind, library):
    X = pd.DataFrame({"z": STEPS * 1.5, "x": COLUMNS[kind], "m": list("ab") * 12})
    X = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "pyarrow": pa.table}[library](X)
    rank = {value: i for i, value in enumerate(sorted({v for v in cells(X) if not pd.isna(v)}))}

    def model(table):
        assert type(table) is type(X)
        assert schema(table) == schema(X)
        return [-1 if pd.isna(value) else rank[value] for value in cells(table)]

    explainer = Explainer(model, X)
    fx = explainer.effects()
    assert_allclose(np.diff(curve(fx["x"])), np.ones(len(rank) - 1))
    assert type(fx.table()) is type(fx.statistics()) is type(X)
    assert len(explainer.effects("x").table()) == len(rank) + pd.isna(cells(X)[-1])
    assert len(explainer.interactions().table()) > len(rank)


def test_containers_change_nothing():
    X, _ = mixed(missing=True)
    levels = list(X.g.cat.categories)

    def model(table):
        d = pd.DataFrame(table, columns=X.columns) if isinstance(table, np.ndarray) else table
        d = d if isinstance(d, pd.DataFrame) else d.to_pandas()
        return d.a.astype(float).fillna(3) * (d.k + d.flag).astype(float) * (1 + (d.g == "p"))

    # An Enum is ordered.
    X["g"] = X.g.cat.as_ordered()
    expected = Explainer(model, X)
    in_polars = pl.from_pandas(X).with_columns(pl.col("g").cast(pl.Enum(levels)))
    for table in (in_polars, pa.Table.from_pandas(X)):
        assert_same_effects(Explainer(model, table).effects(), expected.effects())
        assert_same_effects(Explainer(model, table).interactions(), expected.interactions())
    in_array = Explainer(model, X.to_numpy(), level_order={3: levels}).effects()
    for position, name in enumerate(X):
        assert_allclose(in_array[position].values, expected.effects()[name].values, atol=1e-12)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
def test_a_model_that_writes_and_raises_changes_no_data(convert):
    X = convert(pd.DataFrame(np.arange(40.0).reshape(20, 2)))

    def model(table):
        table[:] = 0
        raise RuntimeError("boom")

    with pytest.raises(RuntimeError, match="boom"):
        Explainer(model, X).effects()
    assert_array_equal(X, np.arange(40.0).reshape(20, 2))


def test_y_and_weights_may_name_columns():
    X, y = mixed()
    weights = np.arange(len(X)) % 3

    def model(d):
        assert list(d) == list(X)
        return d.a * d.k

    named = Explainer(model, X.assign(out=y, w=weights), "out", sample_weight="w").effects()
    assert_same_effects(named, Explainer(model, X, y, sample_weight=weights).effects())
    assert named.outputs == ("out",)


def test_own_edges_are_kept_and_rows_outside_counted():
    X = pd.DataFrame({"x": [0, 1, 1, 2, 6, 7, 20]})
    fx = Explainer(lambda d: d.x**2, X, n_bins={"x": [0.2, 0.5, 2, 3, 4, 7.5, 9]}).effects()
    assert_array_equal(fx["x"].grid[0], [0.5, 2, 7.5])
    assert_array_equal(fx["x"].counts, [3, 2])
    assert rise(fx["x"]) == 7.5**2 - 0.5**2
    assert fx.statistics().n_missing.item() == 2


def test_own_edges_for_times_are_in_the_columns_zone():
    X = pd.DataFrame({"x": COLUMNS["zoned times"]})
    edges = ["2024-03-25", "2024-03-28", "2024-03-30"]
    fx = Explainer(lambda d: d.x.dt.day, X, n_bins={"x": edges}).effects()
    assert fx.table().x.tolist() == [pd.Timestamp(edge, tz="Europe/Paris") for edge in edges]
    assert_allclose(np.diff(curve(fx["x"])), [3, 2])


def test_times_beside_numbers_keep_the_same_columns():
    X = pd.DataFrame({"when": DAYS, "n": STEPS, "kind": list("ab") * 12})
    table = Explainer(lambda d: d.when.dt.day + d.n, X).effects().table()
    assert list(table) == ["feature", "output", "x", "level", "ale", "count"]
    assert table.level[0] == "2024-03-25"
    assert table.x[0] == dt.datetime(2024, 3, 25, tzinfo=dt.UTC).timestamp()


def test_own_level_order_and_categorical():
    X = pd.DataFrame({"x": STEPS})
    order = [*range(11, -1, -1), 99]
    assert (
        Explainer(lambda d: d.x, X, level_order={"x": order}).effects()["x"].grid[0].tolist()
        == order[:-1]
    )
    assert (
        Explainer(lambda d: d.x, X, categorical="x", n_bins=2).effects()["x"].counts.tolist()
        == [2] * 12
    )
