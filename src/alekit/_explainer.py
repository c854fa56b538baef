"""The front door: checks the arguments once, then delegates."""

import itertools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

from alekit._data.binning import DEFAULT_BINS, Binning, find_name
from alekit._data.groups import make_groups
from alekit._data.source import LocalSource, Partition, Source, make_partition
from alekit._engines.choice import EngineChoice
from alekit._inference.answers import answer, answer_null
from alekit._inference.null import NullRequest
from alekit._inference.request import Request
from alekit._inference.study import Study
from alekit._models.predictor import Predictor
from alekit._models.registry import adapt
from alekit._models.user_fit import UserFit
from alekit._results.effects import Effects
from alekit._results.null import NullDistribution
from alekit._support.checks import as_list, as_seed, check_choice, check_count
from alekit._support.files import StrPath, check_writable
from alekit._support.libraries import comes_from
from alekit._support.limits import MAX_DRAWS
from alekit._support.threads import check_jobs, thread_count

Response = Literal["auto", "predict", "proba", "raw", "survival", "cumulative_hazard", "risk"]


class Explainer:
    """A model, its data, and the settings that define what is measured.

    A curve, its interval and its null distribution therefore always share bins and scale.
    Neither the model nor the data is ever changed.

    Parameters
    ----------
    model : estimator, function or Adapter
        A fitted model, or any function from a table to predictions. It is always given the
        container, column order, dtypes and category lists of `X`.
    X : table, optional
        A pandas, polars, pyarrow or Dask table, or a NumPy array, whose columns are then called
        "x0", "x1", ... or go by position. Optional for statsmodels, which carries its data.
    y : array-like or column name, optional
        The outcome. Refits need it, and a regression's normalised statistics use it.
    sample_weight : array-like or column name, optional
        Whole-number weights act as repeated rows.
    response : {"auto", "predict", "proba", "raw", "survival", "cumulative_hazard", "risk"}
        The scale of the effects. "auto" is probabilities for classifiers and survival
        probabilities for survival models. "raw" is the link scale, such as log odds.
    target : label or list of labels, optional
        The classes or outputs to explain. By default the positive class of two, else all.
    times : list of float, optional
        For survival models. By default the quartiles of the event times.
    n_bins : int or dict
        The most quantile bins per feature, or `{feature: count or list of edges}`.
    cat_limit : int
        A numeric column with fewer distinct values is treated as levels.
    categorical : list or dict, optional
        Further features to treat as levels, or `{name: [its one-hot columns]}`. A list may hold
        both names and such dicts.
    level_order : {"declared", "similarity"} or dict
        The order of levels, or `{feature: [levels]}`.
    level_step : {"upper", "both"}
        Whose rows measure the step between two levels: the upper level's, or both levels'.
    fit : callable, optional
        `fit(X, y)` returns a newly fitted model, for models that alekit cannot refit itself.
        If it has a parameter `sample_weight`, it is given the weights.
    engine : {"auto", "trees", "predict"}
        "auto" takes whichever is quicker. "trees" raises if the model cannot be walked.
    n_jobs : int
        Threads for the tree walk, and workers for refits. -1 is all cores. It changes no result.
    progress : bool, optional
        By default a bar appears in a terminal or notebook once work passes two seconds.
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        response: Response = "auto",
        target: Any = None,
        times: Any = None,
        n_bins: int | Mapping[Any, Any] = DEFAULT_BINS,
        cat_limit: int = 10,
        categorical: Any = None,
        level_order: Literal["declared", "similarity"] | Mapping[Any, Sequence[Any]] = "declared",
        level_step: Literal["upper", "both"] = "upper",
        fit: Callable[..., Any] | None = None,
        engine: Literal["auto", "trees", "predict"] = "auto",
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> None:
        check_choice("engine", engine, ("auto", "trees", "predict"))
        if fit is not None and not callable(fit):
            raise TypeError(f"fit must be a function fit(X, y) -> model; got {type(fit).__name__}.")
        n_jobs, adapter = check_jobs(n_jobs), adapt(model)
        X, y = adapter.training_data(X, y)
        if X is None:
            raise TypeError(f"X is required: this model ({adapter.name}) does not carry its data.")
        if sample_weight is None:
            sample_weight = adapter.own_weights(X)
        source = _source(X, y, sample_weight)
        rows = source.at_hand

        grid_settings = {
            "n_bins": n_bins,
            "cat_limit": cat_limit,
            "categorical": categorical,
            "level_order": level_order,
            "level_step": level_step,
        }
        model_orders = adapter.level_orders(rows.table.native)
        binning = Binning.checked(
            rows.table,
            model_orders=model_orders,
            input_names=adapter.input_names(),
            **grid_settings,
        )
        for position in binning.fractional_columns(rows.table):
            source = source.with_floats(position)
        predictor = Predictor(adapter, response, target, times, rows.y, _outcome_names(y))
        shown = {
            "response": response,
            **grid_settings,
            "weighted": rows.weights is not None,
        }
        self._study = Study(
            source,
            binning,
            predictor,
            EngineChoice(engine, thread_count(n_jobs)),
            None if fit is None else UserFit(fit, y),
            n_jobs,
            progress,
            {
                k: v if isinstance(v, str) else reprlib.repr(v)
                for k, v in shown.items()
                if v is not None
            },
        )

    def effects(
        self,
        features: Any = None,
        *,
        by: Any = None,
        bootstrap: int = 0,
        refit: bool = True,
        confidence_level: float = 0.95,
        p_values: bool | NullDistribution = False,
        rng: Any = 0,
    ) -> Effects:
        """Return the accumulated local effect of each feature.

        Parameters
        ----------
        features : name or list of names, optional
            By default all.
        by : name, optional
            A curve per level of this column, or per quartile if it is numeric, on a shared grid.
        bootstrap : int
            The number of replicates for percentile intervals; 0 for none.
        refit : bool
            Whether each replicate refits the model. False makes no further model call, but leaves
            out the model's own uncertainty.
        confidence_level : float
        p_values : bool or NullDistribution
            True uses `null_distribution()` with its defaults.
        rng : int or numpy.random.Generator
            One seed gives one result, whatever `n_jobs` is.
        """
        if not isinstance(p_values, bool | NullDistribution):
            raise TypeError(
                f"p_values must be True, False or a NullDistribution; got {p_values!r}. To choose "
                "the method or speed, pass p_values=explainer.null_distribution(...)."
            )
        options = _interval_options(bootstrap, refit, confidence_level, rng)
        return answer(self._study, self._request("effects", features, by, **options), p_values)

    def interactions(
        self,
        pairs: Any = None,
        *,
        main_effects: Literal["ale", "anova"] = "ale",
        bootstrap: int = 0,
        refit: bool = True,
        confidence_level: float = 0.95,
        rng: Any = 0,
    ) -> Effects:
        """Return what each pair of features does beyond the sum of their own effects.

        Parameters
        ----------
        pairs : pair or list of pairs, optional
            By default every pair.
        main_effects : {"ale", "anova"}
            How the features' own effects are removed: as in Apley and Zhu, or by weighted row and
            column means, as in R's `gg_ale_rfsrc`.
        bootstrap, refit, confidence_level, rng
            As in `effects`.
        """
        check_choice("main_effects", main_effects, ("ale", "anova"))
        options = _interval_options(bootstrap, refit, confidence_level, rng)
        names = self._pairs(pairs)
        self._study.features([name for pair in names for name in pair])
        terms = [tuple(self._study.features(pair)) for pair in names]
        request = Request(
            "interactions", terms, None, main_effects, all_pairs=pairs is None, **options
        )
        return answer(self._study, request)

    def partial_dependence(self, features: Any = None) -> Effects:
        """Return partial dependence on the same grid and with the same centring as `effects`.

        Where the two differ, correlated features have sent partial dependence to rows that do not
        occur. Draw both with `fx.plot(compare=pdp)`.
        """
        return answer(self._study, self._request("partial_dependence", features, None))

    def null_distribution(
        self,
        features: Any = None,
        *,
        method: Literal["conditional", "noise"] = "conditional",
        speed: Literal["fast", "precise"] = "fast",
        n_draws: int | None = None,
        by: Any = None,
        checkpoint: StrPath | None = None,
        rng: Any = 0,
    ) -> NullDistribution:
        """Return the statistics that useless features get, for `effects(p_values=...)`.

        Parameters
        ----------
        features : name or list of names, optional
            By default all.
        method : {"conditional", "noise"}
            "conditional" redraws each feature given the others, and asks whether it adds anything.
            "noise" adds an unrelated column, as R's `ale` package does; it calls useless features
            significant when they are correlated with real ones.
        speed : {"fast", "precise"}
            "fast" makes 9 draws and approximates. "precise" makes 1,000, and a conditional null
            stops early once a feature is clearly not significant.
        n_draws : int, optional
            Exactly this many draws. From 99 on, p-values are exact at either speed.
        by : name, optional
            As in `effects`.
        checkpoint : path, optional
            A file for the draws so far. The same call resumes from it, and ends with the result
            that it would have had.
        rng : int or numpy.random.Generator
        """
        check_choice("method", method, ("conditional", "noise"))
        check_choice("speed", speed, ("fast", "precise"))
        asked = NullRequest(
            method,
            speed,
            None if n_draws is None else check_count("n_draws", n_draws, 1, MAX_DRAWS),
            None if checkpoint is None else check_writable(checkpoint),
        )
        request = self._request("effects", features, by, seed=as_seed(rng))
        return answer_null(self._study, request, asked)

    def __repr__(self) -> str:
        study = self._study
        return (
            f"<Explainer of {study.predictor.adapter.name}: {study.source.n_rows:,} rows, "
            f"{len(study.binning.inputs):,} features, response={study.predictor.response!r}>"
        )

    def _name(self, argument: str, key: Any) -> str:
        study = self._study
        return find_name(argument, key, study.source.at_hand.table, study.binning.variables)

    def _request(self, kind: str, features: Any, by: Any, **options: Any) -> Request:
        study, by = self._study, None if by is None else self._name("by", by)
        if features is None:
            names = [name for name in study.binning.inputs if name != by]
        else:
            names = list(dict.fromkeys(self._name("features", key) for key in as_list(features)))
        if by in names:
            raise ValueError(f"{by!r} is both in features and by. Group by another column.")
        if not names:
            raise ValueError("features is empty. Name at least one, or pass None for all.")
        groups = None if by is None else make_groups(study.binning, study.source, by)
        return Request(kind, [(feature,) for feature in study.features(names)], groups, **options)

    def _pairs(self, pairs: Any) -> list[tuple[str, ...]]:
        if pairs is None:
            pairs = list(itertools.combinations(self._study.binning.inputs, 2))
        given = [as_list(pair) for pair in as_list(pairs)]
        if [len(pair) for pair in given] == [1, 1]:
            given = [[*given[0], *given[1]]]
        found: dict[frozenset[str], tuple[str, ...]] = {}
        for pair in given:
            names = tuple(self._name("pairs", key) for key in pair)
            if len(names) != 2 or names[0] == names[1]:
                raise ValueError(f"pairs must hold pairs of two different features; got {pair}.")
            found.setdefault(frozenset(names), names)
        if not found:
            raise ValueError("There are no pairs: interactions need at least two features.")
        return list(found.values())


def _source(X: Any, y: Any, sample_weight: Any) -> Source:
    source: Source
    if comes_from(X, "dask", "DataFrame"):
        from alekit._data.dask_source import DaskSource

        source = DaskSource.of(X, y, sample_weight)
    else:
        source = LocalSource(make_partition(X, y, sample_weight))
    if sample_weight is not None and not source.reduce(_has_weight, max):
        raise ValueError("sample_weight is 0 for every row. Give at least one row a weight.")
    return source


def _has_weight(rows: Partition) -> bool:
    return rows.weights is None or bool(rows.weights.any())


def _outcome_names(y: Any) -> list[Any]:
    if isinstance(y, str):
        return [y]
    if isinstance(name := getattr(y, "name", None), str) and name:
        return [name]
    return list(getattr(y, "column_names", None) or getattr(y, "columns", []))


def _interval_options(
    bootstrap: Any, refit: Any, confidence_level: Any, rng: Any
) -> dict[str, Any]:
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            f"confidence_level must lie between 0 and 1, such as 0.95; got {confidence_level!r}."
        )
    n_replicates = 0 if bootstrap is False else check_count("bootstrap", bootstrap, 0, MAX_DRAWS)
    if n_replicates == 1:
        raise ValueError("bootstrap=1 gives no interval. Ask for 100 replicates or more, or 0.")
    return {
        "n_replicates": n_replicates,
        "refit": bool(refit),
        "confidence_level": float(confidence_level),
        "seed": as_seed(rng),
    }
