"""Read LightGBM's text format, which is much quicker to get than its JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import with_codes
from alekit._engines.job import Job
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._engines.slots import Link
from alekit._engines.trees.ensemble import CategorySets, Nodes, Reading, Size
from alekit._models.boosters import lightgbm_categories, native_booster
from alekit._models.links import sigmoid, softmax

# The bits of `decision_type`, and the size below which LightGBM takes a value for zero.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = float(np.float32(1e-35))
_IDENTITY = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")


def size(model: Any) -> Size:
    booster = native_booster(model)
    leaves = min(int(booster.params.get("num_leaves") or 31), 1024)
    n_nodes = booster.num_trees() * 2 * leaves
    return Size(booster.num_trees(), n_nodes, 6e-9, 5e-4, 2.2e-7 * n_nodes)


def read(member: Member, job: Job) -> Reading:
    model = member.estimator
    booster = native_booster(model)
    text = booster.model_to_string()
    fields: dict[str, list[str]] = defaultdict(list)
    for line in text[: text.find("\nend of trees")].split("\n"):
        name, _, content = line.partition("=")
        fields[name].append(content)
    if "1" in fields["is_linear"]:
        raise Unsupported("the leaves hold linear models (linear_tree)")

    def numbers(name: str, dtype: type = np.int64) -> Array:
        return np.fromstring(" ".join(fields[name]).strip(), dtype, sep=" ")

    # All the splits come first, then all the leaves.
    n_leaves = numbers("num_leaves")
    n_splits = n_leaves - 1
    first_split = np.cumsum(n_splits) - n_splits
    first_leaf = np.cumsum(n_leaves) - n_leaves + n_splits.sum()
    tree = np.repeat(np.arange(len(n_leaves)), n_splits)
    left, right = (
        np.where(child < 0, first_leaf[tree] + ~child, first_split[tree] + child)
        for child in (numbers("left_child"), numbers("right_child"))
    )
    column, kind = numbers("split_feature"), numbers("decision_type")
    threshold = numbers("threshold", float)
    # Where training saw nothing missing, NaN counts as zero.
    knows_missing = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    rule = np.where(knows_missing, kind & _DEFAULT_LEFT == 0, threshold < 0).astype(np.uint32)

    sets, is_category = CategorySets(), kind & _CATEGORICAL > 0
    if is_category.any():
        texts = zip(fields["cat_boundaries"], fields["cat_threshold"], strict=True)
        parsed = ([np.array(line.split(), np.int64) for line in pair] for pair in texts)
        by_tree = dict(zip(np.unique(tree[is_category]), parsed, strict=True))
        for node in np.flatnonzero(is_category):
            (bounds, words), index = by_tree[tree[node]], int(threshold[node])
            rule[node] = sets.add(words[bounds[index] : bounds[index + 1]], nan_right=False)
        # The stored categories go left, so the children change places.
        left, right = np.where(is_category, right, left), np.where(is_category, left, right)

    values = np.concatenate([np.zeros(len(tree)), numbers("leaf_value", float)])[:, None]
    padded = (
        np.append(a, np.full(n_leaves.sum(), -1)) for a in (left, right, column, threshold, rule)
    )
    roots = np.where(n_splits > 0, first_split, first_leaf)
    n_outputs = int(fields["num_tree_per_iteration"][0])
    is_raw = member.response == "raw"
    averages = "average_output" in fields and not is_raw
    zero_is_missing = np.unique(column[~is_category & (kind & _ZERO_IS_MISSING > 0)])
    return Reading(
        [Nodes._make([*padded, values, roots, n_leaves.sum()])],
        np.arange(len(roots)) % n_outputs,
        np.zeros(n_outputs),
        lambda X: _encode(X, lightgbm_categories(booster, X), zero_is_missing),
        None if is_raw or "objective" not in fields else _link(fields["objective"][0]),
        n_outputs / len(roots) if averages else 1.0,
        sets,
    )


def _link(objective: str) -> Link | None:
    name, *options = objective.split()
    if name in (*_IDENTITY, "lambdarank", "rank_xendcg"):
        return (lambda margin: margin * np.abs(margin)) if "sqrt" in options else None
    if name in ("binary", "multiclassova"):
        slope = next(float(o.partition(":")[2]) for o in options if o.startswith("sigmoid:"))
        return sigmoid if slope == 1 else lambda margin: sigmoid(slope * margin)
    links: dict[str, Link] = dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp)
    links |= {"multiclass": softmax, "cross_entropy": sigmoid}
    if name not in links:
        raise Unsupported(f"the objective {name!r} is unknown")
    return links[name]


def _encode(X: Any, categories: Mapping[int, Sequence[Any]], zero_is_missing: Array) -> Array:
    matrix = with_codes(X, categories)
    # LightGBM reads an array of integers as 32-bit floats.
    if isinstance(X, np.ndarray) and X.dtype != np.float64:
        matrix = matrix.astype(np.float32)
    is_zero = (matrix <= _ZERO) & (matrix >= -_ZERO)
    if is_zero.any():
        zero = np.zeros(matrix.shape[1])
        zero[zero_is_missing] = np.nan
        matrix = np.where(is_zero, zero, matrix)
    return matrix
