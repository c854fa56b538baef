"""Read scikit-learn's trees, forests and gradient boosting, and scikit-survival's forests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.job import Job
from alekit._engines.members import Member
from alekit._engines.plan import Unsupported
from alekit._engines.slots import Link
from alekit._engines.trees.ensemble import CategorySets, Nodes, Reading, Size, join_trees
from alekit._models.links import sigmoid, softmax
from alekit._models.survival import mean_survival, time_columns

_LINKS: dict[str, Link | None] = {
    "IdentityLink": None,
    "LogLink": np.exp,
    "LogitLink": sigmoid,
    "HalfLogitLink": lambda margin: sigmoid(2 * margin),
    "MultinomialLogit": softmax,
}
_ROOT = np.zeros(1, np.intp)


def _trees(model: Any) -> list[Any]:
    trees = getattr(model, "estimators_", [model])
    return list(trees.flat) if isinstance(trees, np.ndarray) else trees


def forest_size(model: Any) -> Size:
    trees = [tree.tree_ for tree in _trees(model)]
    threaded = getattr(model, "n_jobs", None) not in (None, 1)
    # A survival tree copies a whole curve for each row.
    step = 7e-9 + 1e-10 * trees[0].value[0].size
    n_nodes, waiting = sum(tree.node_count for tree in trees), 0.018 if threaded else 0.0
    reading = 4.5e-5 * len(trees) + 1.5e-8 * n_nodes
    return Size(len(trees), n_nodes, step, 3e-5 * len(trees), reading, threaded, waiting)


def boosting_size(model: Any) -> Size:
    return forest_size(model)._replace(predict_per_step=2e-9, predict_per_call=2e-4)


def histogram_size(model: Any) -> Size:
    sizes = [len(tree.nodes) for iteration in model._predictors for tree in iteration]
    return Size(len(sizes), sum(sizes), 6e-9, 5e-6 * len(sizes), 1e-3, starting_threads=3e-3)


def _nodes(tree: Any, values: Array) -> Nodes:
    rule = 1 - tree.missing_go_to_left.astype(bool).view(np.uint8)
    children = tree.children_left, tree.children_right
    return Nodes(*children, tree.feature, tree.threshold, rule, values, _ROOT, len(values) // 2 + 1)


def _encoder(dtype: type, finite: bool | str) -> Callable[[Any], Array]:
    """Convert and refuse input exactly as the estimator's own predict does."""
    from sklearn.utils import check_array

    def encode(X: Any) -> Array:
        matrix = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=finite)
        dense: Array = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return dense

    return encode


def _average(model: Any, leaf_values: Callable[[Any], Array]) -> Reading:
    from sklearn.utils import get_tags

    trees = _trees(model)
    chunks = [_nodes(tree.tree_, leaf_values(tree)) for tree in trees]
    # Bagging gives each tree its own choice of columns.
    for index, columns in enumerate(getattr(model, "estimators_features_", ())):
        chunks[index] = chunks[index]._replace(
            column=columns.take(chunks[index].column, mode="clip")
        )
    accepts_nan = get_tags(trees[0]).input_tags.allow_nan
    return Reading(
        chunks,
        np.zeros(len(chunks)),
        np.zeros(chunks[0].values.shape[1]),
        _encoder(np.float32, "allow-nan" if accepts_nan else True),
        scale=1 / len(chunks),
        accepts_nan=accepts_nan,
    )


def read_forest(member: Member, job: Job) -> Reading:
    model = member.estimator
    return _average(model, lambda tree: tree.tree_.value.reshape(tree.tree_.node_count, -1))


def read_survival_forest(member: Member, job: Job) -> Reading:
    model = member.estimator

    def leaf_values(tree: Any) -> Array:
        # The last axis holds the cumulative hazard, then the survival probability.
        values: Array = tree.tree_.value
        if member.response == "rmst" and member.times is not None:
            return mean_survival(values[:, :, 1], model.unique_times_, member.times)
        if member.times is not None:
            columns = time_columns(model.unique_times_, member.times)
            return values[:, columns, int(member.response == "survival")]
        if model.low_memory:
            return values[:, :, 0]
        risk: Array = values[:, :, 0] @ tree.is_event_time_.astype(float)
        return risk[:, None]

    return _average(model, leaf_values)


def _link(model: Any, member: Member) -> Link | None:
    name = type(model._loss.link).__name__
    if name not in _LINKS:
        raise Unsupported(f"the link {name} is unknown")
    return None if member.response == "raw" else _LINKS[name]


def read_boosting(member: Member, job: Job) -> Reading:
    model = member.estimator
    if model.init not in (None, "zero"):
        raise Unsupported("the boosting starts from an `init` estimator, not from a constant")
    n_rounds, n_outputs = model.estimators_.shape
    return Reading(
        [_nodes(tree.tree_, tree.tree_.value[:, 0]) for tree in _trees(model)],
        np.tile(np.arange(n_outputs), n_rounds),
        model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0],
        _encoder(np.float32, True),
        _link(model, member),
        model.learning_rate,
        accepts_nan=False,
    )


def read_histogram_boosting(member: Member, job: Job) -> Reading:
    model = member.estimator
    trees = [tree for iteration in model._predictors for tree in iteration]
    # As bytes, records are joined without NumPy comparing their fields each time.
    nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(trees[0].nodes.dtype)
    sizes, is_leaf = np.array([len(tree.nodes) for tree in trees]), nodes["is_leaf"] > 0
    left, roots = join_trees(np.where(is_leaf, -1, nodes["left"].astype(np.int64)), sizes)
    right, _ = join_trees(nodes["right"].astype(np.int64), sizes)
    rule, sets = (nodes["missing_go_to_left"] == 0).astype(np.uint32), CategorySets()
    for node in np.flatnonzero((nodes["is_categorical"] > 0) & ~is_leaf):
        # The stored categories go left, so the children change places.
        tree = trees[np.searchsorted(roots, node, "right") - 1]
        rule[node] = sets.add(tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]], not rule[node])
        left[node], right[node] = right[node], left[node]

    # The model moves its categorical columns to the front.
    is_category = np.zeros(model.n_features_in_, bool)
    if model.is_categorical_ is not None:
        is_category = model.is_categorical_
    order = np.argsort(~is_category, kind="stable")

    def encode(X: Any) -> Array:
        matrix: Array = model._preprocess_X(X, reset=False)
        return matrix[:, np.argsort(order)] if np.any(is_category) else matrix

    column, values = order[nodes["feature_idx"]], nodes["value"][:, None]
    chunk = Nodes(left, right, column, nodes["num_threshold"], rule, values, roots, is_leaf.sum())
    return Reading(
        [chunk],
        np.arange(len(trees)) % model.n_trees_per_iteration_,
        model._baseline_prediction.ravel(),
        encode,
        _link(model, member),
        sets=sets,
    )
