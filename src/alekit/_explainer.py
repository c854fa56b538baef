"""The front door: checks the arguments, then answers each question by a short recipe."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from alekit._asking import about_features, about_pairs, checked_labels
from alekit._assembly import assemble
from alekit._conformance import conform
from alekit._data.binning import Binning
from alekit._data.copies import with_copies_as_clusters
from alekit._data.features import Features
from alekit._data.rows import check_cluster_count, is_name
from alekit._engines.choice import ENGINES, must_predict
from alekit._intervals.percentile import Intervals
from alekit._intervals.refitting import refitting_bootstrap
from alekit._intervals.resampling import Poisson
from alekit._measure.measure import Measurement, measure
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._measure.workload import check_all_pairs, check_result_size, warn_if_slow
from alekit._models.given import Given
from alekit._models.outputs import Wanted, settle
from alekit._models.predictor import Predictor
from alekit._models.registry import adapt
from alekit._models.user_fit import UserFit
from alekit._nulls.drawing import METHODS, Drawing, draw_null
from alekit._nulls.fingerprint import check_reusable
from alekit._nulls.p_values import null_tests
from alekit._refits.control import controlled
from alekit._refits.divergence import largest_plausible
from alekit._refits.refitter import Refitter, check_refittable
from alekit._results.about import Bootstrap
from alekit._results.effects import Effects
from alekit._results.null import NullDistribution, draws_of
from alekit._results.records import TermTest
from alekit._score_test.outcome import outcome_matrix
from alekit._score_test.terms import score_tests
from alekit._subgroups.groups import find_subgroups
from alekit._support.checks import as_seed, check_choice, check_count
from alekit._support.files import StrPath, check_writable
from alekit._support.limits import MAX_DRAWS
from alekit._support.threads import check_jobs, thread_count

Response = Literal[
    "auto", "predict", "proba", "raw", "log", "survival", "cumulative_hazard", "rmst", "risk"
]
LevelOrder = Literal["auto", "declared", "similarity"]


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
        A pandas, polars, pyarrow or Dask table, or a NumPy or sparse array, whose columns are
        "x0", "x1", ... or go by position. Optional for statsmodels, which carries its data.
    y : array-like or column name, optional
        The outcome. p-values and refits need it, and a regression's normalised statistics use it.
    sample_weight : array-like or column name, optional
        How much each row weighs. Intervals and p-values still count it as one observation.
    counts : array-like or column name, optional
        How many observations each row stands for. By default a GLM's own `freq_weights`.
    cluster : array-like or column name, optional
        Rows with the same label belong together, such as a patient's visits. Intervals and p-values
        allow for that. By default the model's own clusters, if it has any. A column that is named
        here or above is no feature, unless the model was fitted on it.
    exposure : array-like or column name, optional
        How long, or how much, each row was at risk. `y` is then a count or an amount, and effects
        are per unit of exposure. By default a statsmodels model's own.
    offset : array-like or column name, optional
        A known term on the link scale, which stays at each row's own value.
    train : tuple, optional
        `(X_train, y_train)`, which refits use when `X` is held out. Columns that the arguments
        above name are looked up in it too. Give arrays in a third item: `{"exposure": array}`.
    response : str
        The scale of the effects. "auto" is "predict", or "proba" for classifiers, or "survival".
        "raw" is the link scale, such as log odds, and "log" the log of the prediction. Survival
        models also have "cumulative_hazard", "risk", and "rmst": the mean survival up to a time.
    target : label or list of labels, optional
        The classes or outputs to explain. By default the positive class of two, else all.
    times : list of float, optional
        For survival models. By default the quartiles of the event times.
    n_bins : int or dict, optional
        The most bins per feature, or `{feature: count or list of edges}`. By default 25, and for
        pairs on under 5,000 rows fewer, so that their cells hold data.
    cat_limit : int
        A numeric column with fewer distinct values is treated as levels.
    categorical : list or dict, optional
        Further features to treat as levels, or `{name: [its one-hot columns]}`. A list may hold
        both names and such dicts. Codes that a booster was told are categories need no mention.
    level_order : {"auto", "declared", "similarity"} or dict
        "auto" gives text and unordered categories no order, and compares levels whose rows are
        alike. The others, and `{feature: [levels]}`, put the levels in one chain.
    level_step : {"upper", "both"}
        Whose rows measure a step of a chain: the upper level's, or both levels'.
    convention : {"rows", "r"}
        "rows" counts each row at its own value, and a missing value as a value. "r" reproduces
        R's packages: plain quantile bins, rows at bin midpoints, level chains and gaps left out.
    labels : dict, optional
        What plots and reports call a feature or the outcome: `{"age": "Age (years)"}`.
    fit : callable, optional
        `fit(X, y)` returns a newly fitted model, for models that alekit cannot refit itself.
        It is given those of `sample_weight`, `exposure`, `offset` and `cluster` that it has a
        parameter for. A pandas `X` keeps the rows' labels.
    engine : {"auto", "additive", "trees", "predict"}
        "auto" takes the quickest that serves the model. Any other raises if it does not.
    n_jobs : int
        Threads for the tree walk, and workers for refits. -1 is all cores. It changes no result.
    progress : bool, optional
        By default a bar appears in a terminal or notebook once work passes two seconds.
        False also silences the notice that the tree walk is being compiled.

    Examples
    --------
    The other examples on this page use this `explainer`.

    >>> from sklearn.linear_model import LinearRegression
    >>> data = alekit.datasets.load_airquality().dropna()
    >>> X, y = data.drop(columns="Ozone"), data["Ozone"]
    >>> explainer = alekit.Explainer(LinearRegression().fit(X, y), X, y)
    >>> explainer
    <Explainer of LinearRegression: 111 rows, 5 features, response='predict'>
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        counts: Any = None,
        cluster: Any = None,
        exposure: Any = None,
        offset: Any = None,
        train: tuple[Any, ...] | None = None,
        response: Response = "auto",
        target: Any = None,
        times: Any = None,
        n_bins: int | Mapping[Any, Any] | None = None,
        cat_limit: int = 10,
        categorical: Any = None,
        level_order: LevelOrder | Mapping[Any, Sequence[Any]] = "auto",
        level_step: Literal["upper", "both"] = "upper",
        convention: Literal["rows", "r"] = "rows",
        labels: Mapping[Any, str] | None = None,
        fit: Callable[..., Any] | None = None,
        engine: Literal["auto", "additive", "trees", "predict"] = "auto",
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> None:
        check_choice("engine", engine, ENGINES)
        if fit is not None and not callable(fit):
            raise TypeError(f"fit must be a function fit(X, y) -> model; got {type(fit).__name__}.")
        self._engine, self._n_jobs, self._progress = engine, check_jobs(n_jobs), progress
        self._adapter = adapter = adapt(model)
        given = {"sample_weight": sample_weight, "counts": counts, "cluster": cluster}
        given |= {"exposure": exposure, "offset": offset}
        self._data = fitted_on = Given.of(adapter, X, y, given)
        source = self._data.source()
        rows, self._train = source.at_hand, None
        if train is not None:
            # This comes second, so that what an adapter notes of its rows is of the training rows.
            fitted_on = Given.for_training(adapter, train, y, given)
            self._train = fitted_on.rows_like(rows)
        self._user_fit = None if fit is None else UserFit(fit, fitted_on.y, fitted_on.labels)
        y, per_row = self._data.y, self._data.per_row
        grid_settings = {
            "n_bins": n_bins,
            "cat_limit": cat_limit,
            "categorical": categorical,
            "level_order": level_order,
            "level_step": level_step,
            "convention": convention,
        }
        self._binning = Binning.checked(
            rows.table,
            model_orders=adapter.level_orders(rows.table.native),
            model_levels=adapter._coded_columns(),
            input_names=adapter.input_names(),
            **grid_settings,
        )
        self._latest = Features.of(self._binning, source, thread_count(self._n_jobs))
        self._wanted = Wanted.checked(adapter, rows.y, response, target, times, _outcome_names(y))
        self._labels = checked_labels(labels, self._latest, self._wanted.y_names)
        shown = {
            "response": response,
            **grid_settings,
            "weighted": per_row.get("sample_weight") is not None,
        }
        shown |= {} if rows.counts is None else {"counts": True}
        self._settings = {
            name: value if isinstance(value, str) else reprlib.repr(value)
            for name, value in shown.items()
            if value is not None
        }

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
        by : name or array-like, optional
            A curve per level of this column, or per quartile if it is numeric, on a shared grid.
            For something that the model does not see, pass one value per row.
        bootstrap : int
            The number of replicates for percentile intervals; 0 for none.
        refit : bool
            Whether each replicate refits the model. False makes no further model call, but leaves
            out the model's own uncertainty.
        confidence_level : float
        p_values : bool or NullDistribution
            True tests whether each feature adds anything to the others, and with `by=` whether
            the groups' curves differ. It needs `y`, and no refit. A null distribution gives
            p-values for all six statistics, and null bands.
        rng : int or numpy.random.Generator
            One seed gives one result, whatever `n_jobs` is.

        Returns
        -------
        Effects
            A curve per feature, centred so that its mean over the rows is 0.

        Notes
        -----
        Each row is moved across its own bin, and the mean changes in prediction are added up. So
        the model is only asked about rows that are close to real ones.

        `p_values=True` is a score test of the outcome's mean. Its controls are chosen by double
        selection, and joined by cross-fitted boosted predictions.

        References
        ----------
        Apley, D. W. and Zhu, J. (2020). Visualizing the effects of predictor variables in black
        box supervised learning models. Journal of the Royal Statistical Society B, 82(4).

        Belloni, A., Chernozhukov, V. and Hansen, C. (2014). Inference on treatment effects after
        selection among high-dimensional controls. Review of Economic Studies, 81(2).

        Shah, R. D. and Peters, J. (2020). The hardness of conditional independence testing and the
        generalised covariance measure. Annals of Statistics, 48(3).

        Examples
        --------
        >>> explainer.effects()["Wind"]
        <Effect of Wind on predicted Ozone: 25 bins, from -35.71 to 25.35, ALED 9.202>
        >>> explainer.effects(p_values=True).statistics().query("aled_p < 0.01").term.tolist()
        ['Temp', 'Wind', 'Solar.R']
        """
        if not isinstance(p_values, bool | NullDistribution):
            raise TypeError(
                f"p_values must be True, False or a NullDistribution; got {p_values!r}. To choose "
                "the method or speed, pass p_values=explainer.null_distribution(...)."
            )
        seed = as_seed(rng)
        intervals = Intervals.checked(bootstrap, refit, confidence_level, seed)
        question = about_features(self._features(), "effects", features, by)
        return self._answer(self._setup(question, intervals), question, intervals, p_values, seed)

    def interactions(
        self,
        pairs: Any = None,
        *,
        main_effects: Literal["ale", "anova"] = "ale",
        bootstrap: int = 0,
        refit: bool = True,
        confidence_level: float = 0.95,
        p_values: bool = False,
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
        p_values : bool
            Whether to test if the two features do more than add up, on the scale of the response.
        bootstrap, refit, confidence_level, rng
            As in `effects`.

        Returns
        -------
        Effects
            A surface per pair. It is 0 everywhere if the model only adds the two effects.

        Notes
        -----
        This is the second-order effect of Apley and Zhu (2020), which `effects` cites.

        Examples
        --------
        >>> ix = alekit.Explainer(lambda d: d.Wind * d.Temp + d.Day, X).interactions()
        >>> ix.statistics().query("aled > 0").term.tolist()
        ['Wind:Temp']
        """
        check_choice("main_effects", main_effects, ("ale", "anova"))
        if not isinstance(p_values, bool):
            raise TypeError(f"For pairs, p_values must be True or False; got {p_values!r}.")
        seed = as_seed(rng)
        intervals = Intervals.checked(bootstrap, refit, confidence_level, seed)
        question = about_pairs(self._features().for_pairs, pairs, main_effects)
        is_slow = must_predict(self._engine, self._adapter)
        if is_slow and pairs is None:
            check_all_pairs(question, question.maker.source.n_rows)
        setup = self._setup(question, intervals)
        if is_slow:
            warn_if_slow(setup, question)
        return self._answer(setup, question, intervals, p_values, seed)

    def subgroups(self, feature: Any, *, max_depth: int = 2) -> Effects:
        """Find the few rules on other features that best explain how a feature's effect varies.

        Parameters
        ----------
        feature : name
        max_depth : int
            The most conditions in one rule.

        Returns
        -------
        Effects
            As from `effects(by=...)`, with a curve per rule. It has no groups if no rule holds up.

        Notes
        -----
        Half of the rows choose each split, and the other half must confirm it. The model is called
        no more than for the curve itself. The rules describe the model; to test them against the
        outcome, use new rows.

        Examples
        --------
        >>> model = lambda d: d.Wind * (d.Month > 7)
        >>> alekit.Explainer(model, X, n_bins=4).subgroups("Wind")["Wind"].groups
        ('Month ≤ 7', 'Month > 7')
        """
        depth = check_count("max_depth", max_depth, 1, 4)
        question = about_features(self._features(), "effects", [feature])
        setup = self._setup(question)
        if not setup.source.in_memory:
            raise ValueError("subgroups needs X in memory, not in Dask. Pass a sample of it.")
        question, measurement, share = find_subgroups(setup, question, depth, self._labels)
        return assemble(setup, question, measurement, heterogeneity_removed=share, **self._details)

    def partial_dependence(self, features: Any = None) -> Effects:
        """Return partial dependence on the same grid and with the same centring as `effects`.

        Where the two differ, correlated features have sent partial dependence to rows that do not
        occur. Draw both with `fx.plot(compare=pdp)`.

        Returns
        -------
        Effects

        Examples
        --------
        For an additive model, the two are the same.

        >>> pdp, fx = explainer.partial_dependence(), explainer.effects()
        >>> np.allclose(pdp["Wind"].values, fx["Wind"].values)
        True
        """
        question = about_features(self._features(), "partial_dependence", features)
        return self._answer(self._setup(question), question)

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
            "fast" makes 9 draws and approximates, or up to 199 where those leave doubt or draws
            need no refit. "precise" makes 1,000, and a conditional null
            stops early once a feature is clearly not significant.
        n_draws : int, optional
            Exactly this many draws. From 99 on, p-values are exact at either speed.
        by : name or array-like, optional
            As in `effects`.
        checkpoint : path, optional
            A file for the draws so far. The same call resumes from it, and ends with the result
            that it would have had.
        rng : int or numpy.random.Generator

        Returns
        -------
        NullDistribution

        Notes
        -----
        Each draw refits the model, so it needs the training data. The conditional null
        is a conditional permutation test, and the noise null is Okoli's.

        References
        ----------
        Berrett, T. B., Wang, Y., Barber, R. F. and Samworth, R. J. (2020). The conditional
        permutation test for independence while controlling for confounders. Journal of the Royal
        Statistical Society B, 82(1).

        Okoli, C. (2023). Statistical inference using machine learning and classical techniques
        based on accumulated local effects (ALE). arXiv:2310.09877.

        Examples
        --------
        >>> null = explainer.null_distribution("Wind", n_draws=99)
        >>> explainer.effects("Wind", p_values=null).statistics().aled_p.item()
        0.01
        """
        check_choice("method", method, list(METHODS))
        check_choice("speed", speed, ("fast", "precise"))
        asked = Drawing(
            method,
            speed,
            None if n_draws is None else check_count("n_draws", n_draws, 1, MAX_DRAWS),
            None if checkpoint is None else check_writable(checkpoint),
            as_seed(rng),
        )
        question = about_features(self._features(), "effects", features, by)
        self._check_refittable("Null distributions")
        setup = self._setup(question)
        measurement = measure(setup, question)
        refitter = self._refitter(setup, measurement)
        return NullDistribution(draw_null(asked, refitter, question, measurement.sizes(question)))

    def check_model(self) -> list[str]:
        """Run the checks that every adapter must pass, such as one that you wrote yourself.

        They ask whether the outputs are what their labels say, and whether a refit is the given
        fit on other rows. They take a few refits.

        Returns
        -------
        list of str
            What was checked.

        Raises
        ------
        ValueError
            With every check that failed.

        Examples
        --------
        >>> explainer.check_model()[1]
        'probabilities lie between 0 and 1'
        """
        features = self._features()
        setup = Setup(self._predictor, features, "predict", 1, False, train=self._train)
        return conform(setup, self._user_fit)

    def __repr__(self) -> str:
        return (
            f"<Explainer of {self._adapter.name}: {self._latest.source.n_rows:,} rows, "
            f"{len(self._binning.inputs):,} features, response={self._predictor.response!r}>"
        )

    @property
    def _details(self) -> dict[str, Any]:
        return {"settings": self._settings, "labels": self._labels}

    def _features(self) -> Features:
        """Read data in memory afresh, since its owner may have changed it since the last call."""
        if (before := self._latest.source).in_memory:
            source = self._data.source()
            if source.at_hand.table.names != before.at_hand.table.names:
                raise ValueError("The columns of X have changed. Make a new Explainer for them.")
            self._latest = Features.of(self._binning, source, thread_count(self._n_jobs))
        return self._latest

    @cached_property
    def _predictor(self) -> Predictor:
        return settle(self._wanted, self._latest.source.at_hand)

    def _setup(self, question: Question, intervals: Intervals | None = None) -> Setup:
        """Refuse what cannot be done; as far as possible, before the model is first called."""
        replicates = (intervals.n_replicates, intervals.refit) if intervals else (0, False)
        check_result_size(question, 1, *replicates)
        if intervals and intervals.refit:
            self._check_refittable(
                "Bootstrap intervals", ", or refit=False to hold the model fixed"
            )
        check_result_size(question, len(self._predictor.outputs), *replicates)
        return Setup(
            self._predictor,
            question.maker,
            self._engine,
            self._n_jobs,
            self._progress,
            train=self._train,
        )

    def _answer(
        self,
        setup: Setup,
        question: Question,
        intervals: Intervals | None = None,
        p_values: bool | NullDistribution = False,
        seed: int = 0,
    ) -> Effects:
        details: dict[str, Any] = {**self._details, "seed": intervals and seed}
        if isinstance(p_values, NullDistribution):
            check_reusable(draws_of(p_values), setup, question)
        elif p_values:
            outcome_matrix(setup.predictor, setup.rows.y)
        if intervals or p_values is True:
            if setup.source.in_memory:
                given, rows = setup.rows, with_copies_as_clusters(setup.binning, setup.rows)
                setup, details["has_copies"] = setup.on(rows), rows is not given
            check_cluster_count(setup.rows)
            details["n_clusters"] = setup.rows.n_clusters

        if intervals is None:
            measurement = measure(setup, question)
        else:
            if intervals.refit and setup.train is not None:
                setup = replace(setup, train=with_copies_as_clusters(setup.binning, setup.train))
            resampled = (setup.train if intervals.refit else None) or setup.rows
            check_cluster_count(resampled)
            intervals = replace(intervals, n_clusters=resampled.n_clusters)
            measurement, details["bootstrap"] = self._with_intervals(setup, question, intervals)

        tests: list[TermTest] = []
        if isinstance(p_values, NullDistribution):
            draws, observed = draws_of(p_values), measurement.sizes(question)
            tests = null_tests(draws, observed, measurement.yardstick.rounding)
            details |= {
                "testing": draws.testing([*observed]),
                "seed": seed if intervals else draws.seed,
            }
        elif p_values:
            tests, details["testing"] = score_tests(setup, question, measurement, seed)
        return assemble(setup, question, measurement, tests, **details)

    def _with_intervals(
        self, setup: Setup, question: Question, intervals: Intervals
    ) -> tuple[Measurement, Bootstrap]:
        if not intervals.refit:
            resampling = Poisson(intervals.n_replicates, intervals.seed)
            measurement = measure(setup, question, resampling, finish=intervals.add_to)
            return measurement, Bootstrap(intervals.n_replicates, False, intervals.level)
        measurement = measure(setup, question)
        refitter = self._refitter(setup, measurement)
        found, bootstrap = refitting_bootstrap(intervals, refitter, question, measurement.estimates)
        return replace(measurement, estimates=found), bootstrap

    def _check_refittable(self, purpose: str, instead: str = "") -> None:
        check_refittable(
            self._adapter, self._latest.source, self._train, self._user_fit, purpose, instead
        )

    def _refitter(self, setup: Setup, measurement: Measurement) -> Refitter:
        limit = largest_plausible(setup, measurement)
        return controlled(Refitter(setup, self._user_fit, measurement.yardstick, limit))


def _outcome_names(y: Any) -> list[Any]:
    if is_name(y):
        return [y]
    if isinstance(name := getattr(y, "name", None), str) and name:
        return [name]
    return list(getattr(y, "column_names", None) or getattr(y, "columns", []))
