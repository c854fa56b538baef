"""Read XGBoost's saved model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import as_table, with_codes
from alekit._engines.job import Job
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._engines.slots import Link
from alekit._engines.trees.ensemble import CategorySets, Nodes, Reading, Size, join_trees
from alekit._models.boosters import (
    native_booster,
    xgboost_categories,
    xgboost_learner,
    xgboost_trees,
)
from alekit._models.links import sigmoid, softmax

# Per objective: the link, and what turns the stored `base_score` into a margin.
_IDENTITY = ("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror")
_IDENTITY_TOO = ("reg:quantileerror", "binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map")
_OBJECTIVES: dict[str, tuple[Link | None, Link]] = {
    **dict.fromkeys(_IDENTITY + _IDENTITY_TOO, (None, np.asarray)),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), (np.exp, np.log)),
    **dict.fromkeys(("survival:cox", "survival:aft"), (np.exp, np.log)),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), (sigmoid, lambda p: np.log(p / (1 - p)))),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), (softmax, np.asarray)),
}


def size(model: Any) -> Size:
    booster = native_booster(model)
    learner = json.loads(booster.save_config())["learner"]
    trees = xgboost_trees(learner)
    if "gbtree_model_param" not in trees:
        raise Unsupported("the booster is linear (gblinear)")
    n_trees = int(trees["gbtree_model_param"]["num_trees"])
    depth = min(int(trees["tree_train_param"]["max_depth"]) or 8, 9)
    return Size(n_trees, n_trees * 2**depth, 9e-10, 5e-4, 3e-5 * n_trees)


def read(member: Member, job: Job) -> Reading:
    model = member.estimator
    learner = xgboost_learner(native_booster(model))
    objective, params = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _OBJECTIVES:
        raise Unsupported(f"the objective {objective!r} is unknown")
    link, to_margin = _OBJECTIVES[objective]
    outer = learner["gradient_booster"]
    inner = xgboost_trees(learner)["model"]
    trees = inner["trees"]
    # The wrappers predict with the best round; a native booster uses all its rounds.
    if hasattr(model, "get_booster") and hasattr(model, "best_iteration"):
        trees = trees[: inner["iteration_indptr"][model.best_iteration + 1]]

    def joined(name: str, dtype: type = np.int64) -> Array:
        return np.concatenate([tree[name] for tree in trees], dtype=dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    left, roots = join_trees(joined("left_children"), sizes)
    right, _ = join_trees(joined("right_children"), sizes)
    conditions = joined("split_conditions", np.float32)
    values = conditions[:, None].astype(float)
    if (width := int(trees[0]["tree_param"]["size_leaf_vector"])) > 1:
        values = np.concatenate([_vector_leaves(tree, width) for tree in trees])
    # DART's weights have moved into the tree model in later releases.
    if len(weights := outer.get("weight_drop", inner.get("weight_drop", ()))):
        values *= np.repeat(weights[: len(trees)], sizes)[:, None]

    rule, sets = 1 - joined("default_left"), CategorySets()
    for root, tree in zip(roots, trees, strict=True):
        if not len(tree["categories_nodes"]):
            continue
        fields = (tree[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
        for node, start, count in zip(*fields, strict=True):
            words = _bit_words(tree["categories"][start : start + count])
            rule[root + node] = sets.add(words, bool(rule[root + node]))

    # XGBoost sends x < condition left, in 32 bits.
    threshold = np.nextafter(conditions, np.float32(-np.inf))
    column, n_leaves = joined("split_indices"), np.count_nonzero(left < 0)
    n_outputs = max(int(params["num_class"]), int(params["num_target"]))
    base = np.array(params["base_score"].strip("[]").split(","), np.float32).astype(float)
    categories, missing = xgboost_categories(learner), getattr(model, "missing", np.nan)
    return Reading(
        [Nodes(left, right, column, threshold, rule, values, roots, int(n_leaves))],
        np.array(inner["tree_info"][: len(trees)]),
        np.broadcast_to(to_margin(base), n_outputs),
        lambda X: _encode(X, categories, missing),
        None if member.response == "raw" else link,
        sets=sets,
        tolerance=2e-5,
    )


def _vector_leaves(tree: dict[str, Any], width: int) -> Array:
    if "leaf_weights" not in tree:
        return np.asarray(tree["base_weights"], np.float32).reshape(-1, width).astype(float)
    # A leaf's right child is its number among the leaves.
    leaves = np.asarray(tree["leaf_weights"], np.float32).reshape(-1, width).astype(float)
    return np.asarray(leaves.take(tree["right_children"], axis=0, mode="clip"))


def _bit_words(codes: Sequence[int]) -> Array:
    bits = np.zeros(32 * (max(codes, default=0) // 32 + 1), bool)
    bits[np.asarray(codes, np.intp)] = True
    return np.packbits(bits, bitorder="little").view("<u4")


def _encode(X: Any, categories: Mapping[int, Sequence[Any]], missing: float | None) -> Array:
    if hasattr(X, "tocoo"):
        # Entries that a sparse matrix leaves out are missing, not zero.
        entries = X.tocoo()
        matrix = np.full(X.shape, np.nan, np.float32)
        matrix[entries.row, entries.col] = entries.data
    else:
        table = as_table(X)
        coded = {j: levels for j, levels in categories.items() if table.column(j).coding.levels}
        matrix = with_codes(X, coded).astype(np.float32)
    if missing is not None and not np.isnan(missing):
        matrix[matrix == np.float32(missing)] = np.nan
    return matrix
