"""Dask frames and refits on a real cluster of worker processes. Local results are the oracle."""

import os
import pickle

import dask
import dask.dataframe as dd
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import assert_same_effects, mixed, numbers
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from alekit import Explainer
from alekit._data import dask_source
from alekit._data.rows import checked_rows


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def awkward_partitions(frame, by):
    """Sorted, so that partitions lack levels and ranges, and with one that is empty."""
    frame = frame.sort_values(by)
    pieces = [frame[:40], frame[:0], frame[40:45], frame[45:200], frame[200:]]
    return dd.from_map(lambda index: pieces[index], range(len(pieces)), meta=frame[:0])


def dies_once(marker):
    """Return a function that kills the first worker that calls it."""
    parent = os.getpid()

    def die():
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)

    return die


@pytest.mark.parametrize("engine", ["trees", "predict"])
def test_partitions_change_nothing(client, engine):
    X, y = mixed(missing=True)
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(X, y)
    frame = X.assign(y=y, w=np.arange(len(X)) % 3)
    local, spread = (
        Explainer(model, data, "y", sample_weight="w", engine=engine, level_step="both")
        for data in (frame, awkward_partitions(frame, "g"))
    )
    for ask in (
        Explainer.effects,
        Explainer.interactions,
        lambda ex: ex.effects(by="g"),
        lambda ex: ex.partial_dependence("g"),
    ):
        found, expected = ask(spread), ask(local)
        assert_same_effects(found, expected)
        assert_frame_equal(found.statistics(), expected.statistics())
        assert found.explained_variance == pytest.approx(expected.explained_variance)
    widths = [
        np.ptp(ex.effects("flag", bootstrap=2_000, refit=False)["flag"]._term.interval, axis=0)
        for ex in (local, spread)
    ]
    assert_allclose(*widths, rtol=0.1)


def test_text_levels_and_the_stated_error_of_edges(client, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.lognormal(size=100_000), "t": rng.choice(list("cabd"), 100_000)})
    frame["x"] = frame.x.mask(frame.x.between(1, 1.5), 1.5)

    def model(d):
        return d.x * (d.t == "b").astype(float)

    spread = Explainer(
        model, dd.from_pandas(frame.sort_values("t", ignore_index=True), 3)
    ).effects()
    edges, exact = spread["x"].grid[0], Explainer(model, frame).effects()["x"].grid[0]
    ranks = [np.searchsorted(np.sort(frame.x), found, "right") for found in (edges, exact)]
    assert np.abs(np.subtract(*ranks)).max() <= 3 * len(frame) / dask_source._SUMMARY_VALUES
    assert_same_effects(spread, Explainer(model, frame, n_bins={"x": edges}).effects())


def test_refits_are_refused_for_a_dask_frame(client):
    X, y = numbers()
    explainer = Explainer(Ridge().fit(X, y), dd.from_pandas(X, 2), dd.from_pandas(y, 2))
    with pytest.raises(ValueError, match="refit=False"):
        explainer.effects(bootstrap=10)


def test_a_killed_worker_changes_no_curve(client, tmp_path):
    X, _ = mixed()
    die = dies_once(tmp_path / "died")

    def model(d):
        die()
        return d.a * d.k

    assert_same_effects(
        Explainer(model, awkward_partitions(X, "a")).effects(), Explainer(model, X).effects()
    )
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("kill", [False, True])
def test_refits_on_the_cluster_equal_local_ones_and_send_the_data_once(client, tmp_path, kill):
    X, y = numbers(400)
    die = dies_once(tmp_path / "died")

    def fit(X, y):
        (tmp_path / f"{os.getpid()}.pid").touch()
        if kill:
            die()
        return RandomForestRegressor(3, max_depth=4, random_state=0).fit(X, y)

    model = fit(X, y)

    def results(n_jobs):
        explainer = Explainer(model, X, y, fit=fit, n_jobs=n_jobs)
        null = explainer.null_distribution(["a", "d"], n_draws=30)
        return null.table(), explainer.effects("a", bootstrap=10).table()

    def scatters(dask_scheduler):
        return sum(event["action"] == "scatter" for _, event in dask_scheduler.get_events("all"))

    client.wait_for_workers(2)
    expected = results(1)
    before = client.run_on_scheduler(scatters)
    with joblib.parallel_config("dask"):
        found = results(-1)
    for pair in zip(found, expected, strict=True):
        assert_frame_equal(*pair, check_exact=True)
    assert len(list(tmp_path.glob("*.pid"))) > 1
    assert (tmp_path / "died").exists() == kill
    assert client.run_on_scheduler(scatters) - before == 2


def test_p_values_with_clusters_that_span_partitions():
    X, y = numbers(400)
    data = X.assign(y=y, site=X.index % 40).sort_values("a")
    model = Ridge().fit(X, y)
    local, spread = (
        Explainer(model, frame, "y", cluster="site").effects(p_values=True)
        for frame in (data, awkward_partitions(data, "a"))
    )
    assert_allclose(spread.statistics().aled_p, local.statistics().aled_p, rtol=1e-3)
    assert "40 clusters" in repr(spread)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_threads_share_a_torch_module_without_changing_it():
    import torch

    X, _ = numbers(2_000)
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 1)).double()
    with dask.config.set(scheduler="threads", num_workers=8):
        spread = Explainer(module, dd.from_pandas(X, 40)).effects()
    assert_same_effects(spread, Explainer(module, X).effects())
    assert (module.training, module[0].num_batches_tracked.item()) == (True, 0)


def test_y_as_a_dask_series_read_from_parquet(tmp_path):
    X, y = numbers(400)
    dd.from_pandas(X.assign(y=y), 8).to_parquet(tmp_path)
    frame, model = dd.read_parquet(tmp_path), Ridge().fit(X, y)
    found = Explainer(model, frame[list(X)], frame["y"]).effects().statistics()
    assert_frame_equal(found, Explainer(model, X, y.rename("y")).effects().statistics())


def test_a_running_task_is_sent_on_as_it_came():
    seen = []
    shared = pickle.loads(pickle.dumps(dask_source._Shared(lambda rows: seen.append(len(rows)))))
    before = pickle.dumps(shared)
    shared(checked_rows(numbers()[0], {"y": None}, ()))
    assert pickle.dumps(shared) == before
