"""Read CatBoost's models."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table, with_codes
from alekit._engines.job import Job
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._engines.slots import Link
from alekit._engines.trees.catboost_categories import tabulated_levels
from alekit._engines.trees.ensemble import Nodes, Reading, Size
from alekit._engines.trees.symmetric import INPUT, LEVEL, PLAIN, Symmetric, SymmetricReading
from alekit._models.links import sigmoid, softmax
from alekit._models.preprocessing import transform

_ROOT = np.zeros(1, np.intp)


def size(model: Any) -> Size:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("CatBoost's text and embedding features are not plain splits")
    n_trees, n_leaves = model.tree_count_, int(model.get_tree_leaf_counts().sum())
    has_categories = bool(model.get_cat_feature_indices())
    if _is_symmetric(model) and not has_categories:
        return Size(n_trees, 2 * n_leaves, 1e-10, 1e-3, 8e-6 * n_trees, walk_per_step=8e-10)
    if not _is_symmetric(model) and has_categories:
        raise Unsupported("CatBoost's categorical features are read only in symmetric trees")
    return Size(n_trees, 2 * n_leaves, 6e-10, 2e-3, 2e-6 * n_leaves)


def _is_symmetric(model: Any) -> bool:
    return bool(model.get_all_params().get("grow_policy", "SymmetricTree") == "SymmetricTree")


def read(member: Member, job: Job) -> Reading | SymmetricReading:
    model, link = member.estimator, _link(member)
    counts, (scale, bias) = (
        model.get_tree_leaf_counts().astype(np.int64),
        model.get_scale_and_bias(),
    )
    leaves = model.get_leaf_values().reshape(counts.sum(), -1) * scale
    base = np.zeros(leaves.shape[1]) + bias
    if not _is_symmetric(model):
        return _read_nested(_saved(model), base, link, scale)
    depths = np.log2(counts).astype(np.int64)
    categories: dict[int, Sequence[Any]] = {}
    if positions := model.get_cat_feature_indices():
        categories, pool = _categories(member, job, positions)
        levels = tabulated_levels(_saved(model, pool), categories)
    else:
        levels = _probed_levels(model, depths)
    trees = Symmetric(np.append(0, depths.cumsum()), *levels, counts.cumsum() - counts, leaves)
    return SymmetricReading(trees, base, _encoder(model, categories), link)


def _saved(model: Any, pool: Any = None) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _probed_levels(model: Any, depths: Array) -> tuple[Array, Array, Array]:
    """Find each level's split from the leaves of a few rows, ten times sooner than from JSON.

    One row per column has that column alone above all borders. Row k of the others has every
    column just above its k-th border.
    """
    borders = model.get_borders()
    n_columns, most = len(model.feature_names_), max(map(len, borders.values()), default=0)
    table = np.full((most, n_columns), np.inf, np.float32)
    for column, own in borders.items():
        table[: len(own), column] = own
    alone = np.where(np.eye(n_columns, dtype=bool), np.inf, -np.inf)
    with np.errstate(over="ignore"):  # the border that sets NaN apart is the largest number
        probes = np.vstack([alone, np.nextafter(table, np.inf)]).astype(np.float32)
    tree = np.repeat(np.arange(len(depths)), depths)
    level = np.arange(len(tree)) - (depths.cumsum() - depths)[tree]
    numbers = model.calc_leaf_indexes(probes, thread_count=1).T.astype(np.uint16, order="C")
    bits = numbers[tree] & (1 << level[:, None]).astype(np.uint16) > 0

    levels, inputs = np.empty(len(tree), LEVEL), np.empty(len(tree), INPUT)
    levels["first"], levels["table"] = np.arange(len(tree)), PLAIN
    levels["stop"], inputs["column"] = levels["first"] + 1, bits[:, :n_columns].argmax(1)
    inputs["border"] = table[bits[:, n_columns:].argmax(1), inputs["column"]]
    return levels, inputs, np.empty(0, np.uint8)


def _categories(
    member: Member, job: Job, positions: Sequence[int]
) -> tuple[dict[int, Sequence[Any]], Any]:
    """Return the values of each categorical column, and rows from which CatBoost hashes them."""
    import catboost

    table = as_table(transform(member.steps, job.rows.table.copy()))
    firsts = {j: np.flatnonzero(~pd.Series(table.values(j)).duplicated()) for j in positions}
    rows = table.take(np.unique(np.concatenate([*firsts.values()]))).native
    values: dict[int, Sequence[Any]] = {j: table.values(j)[at].tolist() for j, at in firsts.items()}
    return values, catboost.Pool(rows, cat_features=list(positions), thread_count=1)


def _encoder(model: Any, categories: Mapping[int, Sequence[Any]]) -> Callable[[Any], Array]:
    treatments = model._object._get_nan_treatments()
    highs = [column for column, treatment in treatments.items() if treatment == "AsTrue"]

    def encode(X: Any) -> Array:
        matrix = with_codes(X, categories).astype(np.float32)
        if (gaps := np.isnan(matrix)).any():
            if gaps[:, list(categories)].any():
                raise Unsupported("a category is missing, or was not among the rows at hand")
            matrix[gaps] = -np.inf
            matrix[:, highs] = np.where(gaps[:, highs], np.inf, matrix[:, highs])
        return matrix

    return encode


def _read_nested(saved: Any, base: Array, link: Link | None, scale: float) -> Reading:
    features = saved["features_info"]["float_features"]
    column_of = np.array([feature["flat_feature_index"] for feature in features])
    nan_right = np.array([feature["nan_value_treatment"] == "AsTrue" for feature in features])
    chunks = []
    for root in saved["trees"]:
        nodes, lefts = [root], []
        for node in nodes:
            lefts.append(len(nodes) if "split" in node else -1)
            nodes += [node["left"], node["right"]] if "split" in node else []
        splits = [node.get("split", {"float_feature_index": 0, "border": 0}) for node in nodes]
        left, feature = np.array([lefts, [split["float_feature_index"] for split in splits]])
        borders = np.array([split["border"] for split in splits], np.float32)
        values = np.reshape([n.get("value", nodes[-1]["value"]) for n in nodes], (len(nodes), -1))
        rules, n_leaves = nan_right[feature], len(nodes) // 2 + 1
        chunks.append(
            Nodes(left, left + 1, column_of[feature], borders, rules, values, _ROOT, n_leaves)
        )
    return Reading(
        chunks, np.zeros(len(chunks)), base, lambda X: with_codes(X, {}).astype("f4"), link, scale
    )


def _link(member: Member) -> Link | None:
    model = member.estimator
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    if member.response == "proba":
        return softmax if loss == "MultiClass" else sigmoid
    # The regressor undoes its log link by default; the native class does not.
    undoes = member.response == "predict" and type(model).__name__ == "CatBoostRegressor"
    return np.exp if undoes and loss in ("Poisson", "Tweedie") else None
