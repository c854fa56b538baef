"""From the flags and the files to a problem."""

from collections.abc import Sequence

from alekit._cli.fitted_problem import with_fitted_model
from alekit._cli.model_file import load_model
from alekit._cli.outcome import read_outcome
from alekit._cli.problem import Named, Problem
from alekit._cli.saved_problem import with_saved_model
from alekit._cli.settings import PAIR_CHOICES, Settings
from alekit._models.registry import adapt
from alekit._reading.data_file import DataFile
from alekit._support.checks import listing


def set_up(data: DataFile, training: DataFile | None, settings: Settings) -> Problem:
    named = Named(
        data.find_all("--features", settings.features),
        data.find_all("--categorical", settings.categorical),
        settings.by and data.find("--by", settings.by),
        _named_pairs(data, settings.pairs),
    )
    if named.by in named.features:
        raise ValueError(f"{named.by!r} is both in --features and --by. Group by another column.")
    if training is not None and not (settings.target or settings.time):
        raise ValueError("--train is for fits and refits, which need --target.")
    saved = load_model(settings.model, settings.allow_pickle) if settings.model else None
    classes = adapt(saved.model).classes if saved else None
    outcome = read_outcome(data, settings, named.categorical, classes or ())
    excluded = data.find_all("--exclude", settings.exclude)
    candidates = [name for name in data.names if name not in (*outcome.columns, *excluded)]
    given = data, training, settings, named, outcome, candidates
    return with_saved_model(saved, *given) if saved else with_fitted_model(*given)


def _named_pairs(data: DataFile, given: Sequence[str]) -> list[tuple[str, ...]]:
    if len(given) == 1 and given[0] in PAIR_CHOICES:
        return []
    texts = [part for v in given for part in (v.split(",") if v.count(":") > 1 else [v])]
    return [_pair(data, text) for text in texts]


def _pair(data: DataFile, text: str) -> tuple[str, ...]:
    # A name may itself hold a colon.
    halves = [(text[:i], text[i + 1 :]) for i, character in enumerate(text) if character == ":"]
    if not halves:
        raise ValueError(f"--pairs takes {listing(PAIR_CHOICES)} or columns as A:B; got {text!r}.")
    pair = next((half for half in halves if set(half) <= set(data.names)), halves[0])
    return tuple(data.find("--pairs", name) for name in pair)
