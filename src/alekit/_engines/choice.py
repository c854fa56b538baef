"""Choose the engine from the job alone, and say why."""

from dataclasses import dataclass, replace

from alekit._engines import additive, trees
from alekit._engines.check import check_effects
from alekit._engines.columns import grid_rows
from alekit._engines.job import Job
from alekit._engines.margins import MarginEngine
from alekit._engines.members import Whole, taken_apart
from alekit._engines.plan import Engine, Unsupported
from alekit._engines.predict import PredictEngine
from alekit._models.adapter import Adapter
from alekit._models.preprocessing import mixed_inputs, mixing_step
from alekit._support.checks import listing
from alekit._support.threads import one_thread

ENGINES = ("auto", "additive", "trees", "predict")
_REASONS = {
    "additive": "the terms add up to the model's predict",
    "trees": "the walk matches the model's predict",
}
# A wrapper's link may be steep, as isotonic calibration is, and so magnify rounding.
_WRAPPERS_SLACK = 10


@dataclass(frozen=True)
class Chosen:
    engine: Engine
    name: str
    reason: str


def choose_engine(wanted: str, job: Job) -> Chosen:
    reason = "engine='predict' was asked for"
    try:
        if wanted != "predict":
            return fast_engine(wanted, job)
    except Unsupported as why:
        if wanted != "auto":
            raise ValueError(
                f"engine={wanted!r} cannot be used: {why}. Use engine='auto' or 'predict'."
            ) from why
        reason = str(why)
    return Chosen(PredictEngine(job.predictor, job.tick), "predict", reason)


def fast_engine(wanted: str, job: Job) -> Chosen:
    """Raise `Unsupported` if there is none."""
    predictor = job.predictor
    whole = taken_apart(predictor.adapter, predictor.scale.asked, predictor.times)
    name = _name(wanted, whole)
    if wanted == "auto":
        (trees if name == "trees" else additive).check_worth(whole.members, job)
    return _checked(name, whole, job)


def must_predict(wanted: str, adapter: Adapter) -> bool:
    """Tell, without calling the model, whether the predict engine may have to do all the work."""
    try:
        whole = taken_apart(adapter, adapter.responses[0], None)
        _name(wanted, whole)
    except Unsupported:
        return True
    return wanted == "predict" or any(mixed_inputs(m.steps) is None for m in whole.members)


def _name(wanted: str, whole: Whole) -> str:
    """Return the engine that can read all the members."""
    others = [member for member in whole.members if not additive.serves(member)]
    if others and wanted == "additive":
        raise Unsupported(f"{others[0].adapter.name} is not an additive model that alekit can read")
    for member in others or whole.members[: wanted == "trees"]:
        if not trees.reader_for(member.estimator):
            kind = "a tree" if wanted == "trees" else "an additive or a tree"
            raise Unsupported(f"{member.adapter.name} is not {kind} model that alekit can read")
    return "trees" if others else "additive"


def _checked(name: str, whole: Whole, job: Job) -> Chosen:
    plan, table = job.plan, job.trial_rows.table
    grid = grid_rows(table, plan.features)
    # On the few rows of the checks, a model's threads cost more than they save.
    with one_thread():
        try:
            parts = [
                (additive if additive.serves(member) else trees).read(member, job, grid)
                for member in whole.members
            ]
            engine = MarginEngine(
                job.predictor, parts, whole.combine, whole.has_jumps, job.n_threads
            )
            mixed = {f for p in parts for f in p.columns.mixed_in(table, plan, job.trial_pins)}
            if all(mixed.intersection(term) for term in plan.terms):
                step = mixing_step([step for member in whole.members for step in member.steps])
                raise Unsupported(
                    f"{type(step).__name__ if step else 'the model'} mixes the features"
                )
            slack = _WRAPPERS_SLACK if whole.combine else 1
            check_effects(engine, job, slack * max(part.tolerance for part in parts))
        except Unsupported:
            raise
        except Exception as error:  # a library's format may have changed
            raise Unsupported(f"the model could not be read ({error!r})") from error
    reason = _REASONS[name]
    if names := [feature.name for feature in plan.features if feature in mixed]:
        reason += f", which is called for {listing(names)}, as the model mixes them with others"
    return Chosen(replace(engine, tick=job.tick), name, reason)
