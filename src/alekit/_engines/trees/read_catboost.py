"""Read CatBoost's JSON model, if all its features are numeric."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import with_codes
from alekit._engines.plan import Unsupported
from alekit._engines.trees.ensemble import Link, Nodes, Reading, Size
from alekit._models.links import sigmoid, softmax
from alekit._models.predictor import Predictor

_ROOT = np.zeros(1, np.intp)


def size(model: Any) -> Size:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise Unsupported("CatBoost's categorical and text features are not plain splits")
    n_leaves = int(model.get_tree_leaf_counts().sum())
    return Size(model.tree_count_, 2 * n_leaves, 2e-10, 1e-3, 1.2e-6 * n_leaves)


def read(model: Any, predictor: Predictor) -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        saved = json.loads(path.read_bytes())
    features = saved["features_info"]["float_features"]
    column_of = np.array([feature["flat_feature_index"] for feature in features])
    nan_right = np.array([feature["nan_value_treatment"] == "AsTrue" for feature in features])
    scale, bias = saved["scale_and_bias"]

    chunks = []
    for tree in saved.get("oblivious_trees") or saved["trees"]:
        flatten = _oblivious if "oblivious_trees" in saved else _nested
        left, right, feature, border, values = flatten(tree)
        n_leaves = len(left) // 2 + 1
        chunks.append(
            Nodes(
                left, right, column_of[feature], border, nan_right[feature], values, _ROOT, n_leaves
            )
        )
    return Reading(
        chunks,
        np.zeros(len(chunks)),
        np.broadcast_to(np.array(bias or [0], float), chunks[0].values.shape[1]),
        lambda X: with_codes(X, {}).astype(np.float32),
        _link(model, predictor),
        float(scale),
    )


def _oblivious(tree: dict[str, Any]) -> tuple[Array, ...]:
    """Unfold a tree whose k-th split sets bit k of the leaf's number, so the last is the root."""
    splits = (tree["splits"] or [])[::-1]
    n_leaves = 2 ** len(splits)
    per_level = 2 ** np.arange(len(splits) + 1)
    feature = np.repeat([*(split["float_feature_index"] for split in splits), 0], per_level)
    border = np.repeat([*(split["border"] for split in splits), 0], per_level).astype(np.float32)
    nodes = np.arange(2 * n_leaves - 1)
    left = np.where(nodes < n_leaves - 1, 2 * nodes + 1, -1)
    leaves = np.reshape(tree["leaf_values"], (n_leaves, -1))
    return left, left + 1, feature, border, np.vstack([leaves[1:], leaves])


def _nested(root: dict[str, Any]) -> tuple[Array, ...]:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    splits = [node.get("split", {"float_feature_index": 0, "border": 0}) for node in nodes]
    some_leaf = nodes[-1]["value"]
    return (
        np.array(left),
        np.array(left) + 1,
        np.array([split["float_feature_index"] for split in splits]),
        np.array([split["border"] for split in splits], np.float32),
        np.reshape([node.get("value", some_leaf) for node in nodes], (len(nodes), -1)),
    )


def _link(model: Any, predictor: Predictor) -> Link | None:
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    if predictor.response == "proba":
        return softmax if loss == "MultiClass" else sigmoid
    # The regressor undoes its log link by default; the native class does not.
    undoes = predictor.response == "predict" and type(model).__name__ == "CatBoostRegressor"
    return np.exp if undoes and loss in ("Poisson", "Tweedie") else None
