"""Answer a request: measure, add intervals and p-values, and freeze the result."""

from dataclasses import replace
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import MEASURES, statistics_of
from alekit._core.statistics import STATISTICS
from alekit._data.feature import Feature
from alekit._engines.plan import features_of
from alekit._inference.bootstrap import refitting_bootstrap
from alekit._inference.control import control_seconds
from alekit._inference.fingerprint import fingerprint, mismatch
from alekit._inference.null import NullRequest, build_null
from alekit._inference.observed import Measured, Observed, observe
from alekit._inference.p_values import ALED, NALED, NullSample, holm
from alekit._inference.parallel import quiet
from alekit._inference.refits import Refitter, check_refittable
from alekit._inference.request import Request
from alekit._inference.study import Study
from alekit._results.about import About, Bootstrap
from alekit._results.effect import BAND_LEVELS, Axis, Effect
from alekit._results.effects import Effects
from alekit._results.null import NullDistribution
from alekit._results.tables import label_column
from alekit._version import __version__


def answer_null(study: Study, request: Request, asked: NullRequest) -> NullDistribution:
    check_refittable(study, "p-values")
    observed = observe(study, request)
    refitter = _checked_refitter(study, request, observed)
    return build_null(study, request, asked, observed, refitter)


def answer(study: Study, request: Request, null: NullDistribution | bool = False) -> Effects:
    refits_replicates = request.n_replicates > 0 and request.refit
    if null is True:
        check_refittable(study, "p-values")
    elif null is not False:
        _check_reusable(study, request, null)
    if refits_replicates:
        check_refittable(study, "Bootstrap intervals", ", or refit=False to hold the model fixed")

    observed = observe(study, request)
    terms, bootstrap = observed.terms, None
    if request.n_fixed_replicates:
        bootstrap = Bootstrap(request.n_replicates, False, request.confidence_level)
    if null is True or refits_replicates:
        refitter = _checked_refitter(study, request, observed)
        if refits_replicates:
            terms, bootstrap = refitting_bootstrap(study, request, observed, refitter)
        if null is True:
            null = build_null(study, request, NullRequest(), observed, refitter)

    about = replace(_about(study, request, observed), bootstrap=bootstrap)
    tests: list[dict[str, Any]] = [{} for _ in terms]
    if isinstance(null, NullDistribution):
        names = [feature.name for [feature] in request.terms]
        about = replace(
            about, testing=null.testing(names), seed=about.seed if bootstrap else null.seed
        )
        tests = _tests(null, names, observed)
    axes = {feature: _axis(feature) for feature in features_of(request.terms)}
    whole = study.source.at_hand.weights is None
    effects = (
        _effect(about, tuple(axes[feature] for feature in term), measured, whole, **test)
        for term, measured, test in zip(request.terms, terms, tests, strict=True)
    )
    return Effects(about, tuple(effects), observed.r_squared)


def _checked_refitter(study: Study, request: Request, observed: Observed) -> Refitter:
    refitter = Refitter.of(study, observed.scales, request.groups)
    with quiet():
        return replace(refitter, seconds=control_seconds(refitter))


def _check_reusable(study: Study, request: Request, null: NullDistribution) -> None:
    if not null.complete:
        raise ValueError(
            "p_values is the checkpoint of an unfinished run. Finish it with "
            "null_distribution(..., checkpoint=path)."
        )
    if not study.in_memory:
        raise ValueError("p-values need X in memory, not in Dask. Pass X.compute().")
    current = fingerprint(study, features_of(request.terms), request.groups)
    if problem := mismatch(null.fingerprint, current):
        raise ValueError(
            f"p_values: this null distribution was made for {problem}. Make a new one with "
            "this Explainer's null_distribution()."
        )


def _about(study: Study, request: Request, observed: Observed) -> About:
    predictor, table, groups = study.predictor, study.source.at_hand.table, request.groups
    pair_settings = {"main_effects": request.main_effects} if request.kind == "interactions" else {}
    return About(
        kind=request.kind,
        model=predictor.adapter.name,
        n_rows=study.source.n_rows,
        n_columns=len(table.labels),
        library=table.library,
        response=predictor.response,
        classifies=predictor.classifies,
        outputs=tuple(predictor.outputs),
        medians=tuple(scale.median for scale in observed.scales),
        score=observed.score,
        engine=observed.engine,
        engine_reason=observed.engine_reason,
        settings=study.settings | pair_settings,
        version=__version__,
        outcome=predictor.outcome_name,
        by=groups.feature.name if groups else None,
        groups=groups.labels if groups else (),
        seed=request.seed if request.n_replicates else None,
    )


def _axis(feature: Feature) -> Axis:
    coding, labels = feature.coding, feature.labels
    if coding.levels is not None:
        kind, labels = "levels", label_column(labels.tolist())
    elif feature.grid.numeric:
        kind = "bins"
    else:
        kind = "values" if (feature.points[1:] > feature.points[:-1]).all() else "levels"
    rug = coding.labels(feature.rug) if kind == "bins" else np.empty(0)
    return Axis(feature.name, kind, labels, rug, coding.timezone and str(coding.timezone))


def _tests(null: NullDistribution, names: list[str], observed: Observed) -> list[dict[str, Any]]:
    nulls = {
        key: NullSample(null.draws[key], null.is_approximate(key), observed.rounding)
        for key in {null.serves[name] for name in names}
    }
    own = [nulls[null.serves[name]] for name in names]
    sizes = (statistics_of(term.measures) for term in observed.terms)
    p_values = np.array([one.p_values(size) for one, size in zip(own, sizes, strict=True)])
    tests = []
    for one, p, adjusted in zip(own, p_values, holm(p_values[..., ALED]), strict=True):
        columns = {f"{name}_p": p[..., i] for i, name in enumerate(STATISTICS)}
        critical = one.critical(BAND_LEVELS[0])
        tests.append(
            {
                "p_values": columns | {"aled_p_holm": adjusted},
                "bands": one.bands(),
                "thresholds": {"aled": critical[..., ALED], "naled": critical[..., NALED]},
            }
        )
    return tests


def _effect(
    about: About,
    axes: tuple[Axis, ...],
    term: Measured,
    whole_counts: bool,
    p_values: dict[str, Array] | None = None,
    **null_limits: Any,
) -> Effect:
    measures = {name: term.measures[..., i] for i, name in enumerate(MEASURES)}
    if term.measures_interval is not None:
        for i, name in enumerate(MEASURES):
            measures[f"{name}_low"], measures[f"{name}_high"] = term.measures_interval[..., i]
    occupancy, left_out = (
        a.astype(np.int64 if whole_counts else float) for a in (term.occupancy, term.left_out)
    )
    measures |= p_values or {}
    return Effect(
        about, axes, term.values, occupancy, left_out, measures, term.values_interval, **null_limits
    )
