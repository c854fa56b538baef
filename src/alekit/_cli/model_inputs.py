"""Give a saved model its columns, in its order and with the dtypes that it was trained on."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from alekit._cli.model_file import Saved
from alekit._cli.screening import is_text
from alekit._engines.members import taken_apart
from alekit._engines.plan import Unsupported
from alekit._models.boosters import native_booster, xgboost_level_orders
from alekit._models.preprocessing import encoder_categories, unwrap
from alekit._models.registry import adapt
from alekit._reading.data_file import DataFile
from alekit._support.checks import listing
from alekit._support.libraries import comes_from
from alekit._support.messages import note


def model_inputs(
    file: Saved, data: DataFile, candidates: list[str], as_levels: list[str]
) -> pd.DataFrame:
    steps, final = _first_member(model := file.whole)
    booster = native_booster(final)
    saved = _saved_names(model)
    if saved is None:
        names = _by_position(model, candidates)
    else:
        names = [data.find("--model needs a column", name) for name in saved]

    levels = (
        encoder_categories(steps, learnt=True) if steps else _native_levels(booster, data, names)
    )
    # The code 01 must not become the number 1 if the model knows it as text.
    texts = {
        names[j]: [level for level in known if isinstance(level, str)]
        for j, known in levels.items()
        if all(isinstance(level, str) for level in known[:1])
    }
    X = data.read(names, as_levels, texts)
    if comes_from(booster, "catboost") and not steps:
        for name in (name for name in texts if is_text(X[name])):
            # CatBoost takes True for 1, which is another level than the text.
            flags = X[name].astype(str).str.casefold().map({"true": True, "false": False})
            X[name] = flags if flags.notna().all() else X[name].astype(object).fillna("nan")
    elif not steps:
        for position, name in enumerate(names):
            if position in levels or is_text(X[name]):
                # In the order of training, codes mean the same even to a model that goes by them.
                known = [*levels.get(position, ())]
                unseen = X[name].astype("category").cat.categories.difference(known)
                X[name] = pd.Categorical(X[name], [*known, *unseen])
    # LightGBM alone does not compare names, and it has changed the spaces in them.
    return X if saved is None or comes_from(model, "lightgbm") else X.set_axis(saved, axis=1)


def _first_member(model: Any) -> tuple[Sequence[Any], Any]:
    """Look inside any wrapper for the steps and the estimator that see the file's columns."""
    adapter = adapt(model)
    try:
        member = taken_apart(adapter, adapter.responses[0], None).members[0]
    except Unsupported:
        return unwrap(model)
    return member.steps, member.estimator


def _saved_names(model: Any) -> list[str] | None:
    """Return the names of the model's columns, unless it was fitted without any."""
    if comes_from(model, "lightgbm", "Booster"):
        found = model.feature_name()
    else:
        lists = (
            getattr(model, a, None)
            for a in ("feature_names_in_", "feature_names", "feature_names_")
        )
        found = next((names for names in lists if names is not None), [])
    names = [str(name) for name in found]
    numbered = ([f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_"))
    return None if names in numbered else names


def _by_position(model: Any, candidates: list[str]) -> list[str]:
    if count := getattr(model, "num_features", None) or getattr(model, "num_feature", None):
        expected = count()
    else:
        expected = getattr(model, "n_features_in_", 0) or len(getattr(model, "feature_names_", ()))
    if expected and expected != len(candidates):
        raise ValueError(
            f"The model has no column names and takes {expected} columns, but the file has "
            f"{len(candidates)}: {listing(candidates)}. Name the others with --target or --exclude."
        )
    if expected:
        note(f"The model has no column names, so it gets, in this order: {listing(candidates)}.")
    return candidates


def _native_levels(booster: Any, data: DataFile, names: list[str]) -> dict[int, Sequence[Any]]:
    """Return the positions of a booster's category columns, with their levels where it has them."""
    if comes_from(booster, "catboost"):
        return dict.fromkeys(booster.get_cat_feature_indices(), ())
    if comes_from(booster, "sklearn", "BaseHistGradientBoosting") and booster._preprocessor:
        return encoder_categories([booster._preprocessor], learnt=True)
    if comes_from(booster, "xgboost"):
        return xgboost_level_orders(booster)
    if comes_from(booster, "lightgbm") and booster.pandas_categorical:
        # The file lists a category's codes, a number's range in brackets, and none for a constant.
        text = booster.model_to_string(num_iteration=1).partition("feature_infos=")[2]
        infos = dict(zip(names, text.partition("\n")[0].split(), strict=False))
        unused = data.read([name for name in infos if infos[name] == "none"], names, {})
        for also in ([], [name for name in unused if is_text(unused[name])], [*unused]):
            coded = [
                j for j, name in enumerate(infos) if infos[name][0] not in "[n" or name in also
            ]
            if len(coded) == len(booster.pandas_categorical):
                return dict(zip(coded, booster.pandas_categorical, strict=True))
    return {}
