"""Set a saved model to work on a file."""

from dataclasses import replace

from alekit._cli.model_file import Saved
from alekit._cli.model_inputs import model_inputs
from alekit._cli.outcome import Outcome, read_outcome
from alekit._cli.problem import Named, Problem
from alekit._cli.settings import Settings
from alekit._models.registry import adapt
from alekit._reading.data_file import DataFile


def with_saved_model(
    saved: Saved,
    data: DataFile,
    training: DataFile | None,
    settings: Settings,
    named: Named,
    outcome: Outcome,
    candidates: list[str],
) -> Problem:
    if settings.needs_refits and not adapt(saved.model).refittable:
        raise ValueError(
            "This saved model does not record how to refit it, which null distributions and "
            "--bootstrap need. Give --p-values alone, and --no-refit for intervals."
        )
    X = outcome.of(model_inputs(saved, data, candidates, named.categorical))
    spelling = {data.find("--model", name): name for name in X}
    if settings.target and outcome.columns[0] in spelling:
        raise ValueError(
            f"--target {outcome.columns[0]!r} is an input of the model. Name its outcome."
        )
    if settings.exclude and not named.features:
        shown = [name for name in spelling if name in candidates and name != named.by]
        named = replace(named, features=shown)
    by = None
    if named.by is not None and named.by not in spelling:
        by = outcome.of(data.read([named.by], named.categorical))[named.by]
        named = replace(named, by=None)
    train = None
    if training is not None:
        own = read_outcome(training, settings, named.categorical, adapt(saved.model).classes or ())
        inputs = model_inputs(
            saved, training, training.find_all("--train", [*spelling]), named.categorical
        )
        train = own.of(inputs).set_axis(X.columns, axis=1), own.y, own.per_row
    return Problem(saved.model, X, outcome.y, outcome.per_row, named.within(spelling), by, train)
