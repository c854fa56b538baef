"""Format 2: the keys of a saved result, and the record's field that each one fills.

The keys are the format, and docs/files.md lists them. A field may be renamed freely, by giving its
new name here. A new key needs a default in its record, which older files then get.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alekit._results.about import About, Bootstrap, Failure, Testing
from alekit._results.distribution import FittedDistribution
from alekit._results.null import Draws, Fingerprint
from alekit._results.records import Axis, Result, TermResult


@dataclass(frozen=True)
class Key:
    """A key that holds the named record, or a list of them; by default a plain value."""

    record: str | None = None
    field: str | None = None


def _keys(plain: str, **others: Key) -> dict[str, Key]:
    return dict.fromkeys(plain.split(), Key()) | others


SCHEMA: dict[str, tuple[type, dict[str, Key]]] = {
    "effects": (
        Result,
        _keys("", about=Key("about"), terms=Key("term"), explained=Key(field="r_squared")),
    ),
    "about": (
        About,
        _keys(
            "kind model n_rows n_columns library response classifies outputs medians means floors "
            "score engine engine_reason settings version outcome by groups seed cancelling uneven "
            "n_clusters has_copies scale_name per_exposure labels n_events is_held_out "
            "heterogeneity_removed",
            bootstrap=Key("bootstrap"),
            testing=Key("testing"),
        ),
    ),
    "bootstrap": (
        Bootstrap,
        _keys(
            "n_replicates refit confidence_level scores coefficients halves",
            failures=Key("failure"),
        ),
    ),
    "testing": (
        Testing,
        _keys(
            "method fewest_draws most_draws approximate determined missed n_sampled",
            failures=Key("failure"),
        ),
    ),
    "failure": (Failure, _keys("feature draw error")),
    "term": (
        TermResult,
        _keys(
            "values counts n_missing statistics interval bands thresholds replicates observed",
            axes=Key("axis"),
        ),
    ),
    "axis": (
        Axis,
        _keys("name kind points rug timezone has_missing middles group_rugs quartiles label"),
    ),
    "null": (
        Draws,
        _keys(
            "method speed seed asked_draws library outputs groups serves sizes numbers "
            "determination complete residuals",
            fingerprint=Key("fingerprint"),
            failures=Key("failure"),
            residual_distribution=Key("distribution"),
        ),
    ),
    "fingerprint": (Fingerprint, _keys("model predictions data scale groups bins convention")),
    "distribution": (
        FittedDistribution,
        _keys("family parameters log_likelihood", candidates=Key("distribution")),
    ),
}


def to_document(name: str, record: Any) -> Any:
    """Return a record, or a tuple of them, as dicts of plain values and arrays."""
    if record is None or isinstance(record, tuple):
        return record and tuple(to_document(name, item) for item in record)
    document = {}
    for key, holds in SCHEMA[name][1].items():
        value = getattr(record, holds.field or key)
        document[key] = to_document(holds.record, value) if holds.record else value
    return document


def from_document(name: str, document: Any, about: About | None = None) -> Any:
    if not isinstance(document, Mapping):
        return document and tuple(from_document(name, item, about) for item in document)
    cls, keys = SCHEMA[name]
    # Terms share the result's `about`, which is stored once.
    fields: dict[str, Any] = {"about": about} if cls is TermResult else {}
    for key, holds in keys.items():
        if key in document:
            value = document[key]
            if holds.record:
                value = from_document(holds.record, value, fields.get("about"))
            fields[holds.field or key] = value
    return cls(**fields)
