"""The few sentences that a report leads with."""

import numpy as np

from alekit._report.sentences import ALPHA, APPARENT_SCORE, contrast_sentence, score_text
from alekit._results.about import About
from alekit._results.records import Result, TermResult

_LEADING, _NAMED = 3, 6
# Without p-values, an effect is called slight below this share of the strongest.
_SLIGHT = 0.05
_POOR = {"r2": 0.1, "auc": 0.6, "concordance": 0.6}


def headline_score(about: About, details: dict[str, str]) -> tuple[str, dict[str, float]] | None:
    """Return the best-founded score, or None if the user's details already give one."""
    if about.is_held_out and about.score:
        return "Score on held-out rows", about.score
    if any(word in name.lower() for name in details for word in ("score", "valid", "bag")):
        return None
    if about.bootstrap and (scores := about.bootstrap.scores):
        return "Score out of bag", dict(zip(scores["score"], scores["out_of_bag"], strict=True))
    return APPARENT_SCORE, about.score


def _names(terms: list[TermResult]) -> str:
    names = [term.title for term in terms[:_NAMED]]
    names += [f"{len(terms) - _NAMED} more"] * (len(terms) > _NAMED)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def findings(effects: Result, pairs: Result | None, details: dict[str, str]) -> list[str]:
    about, ranked = effects.about, effects.ranked()
    largest = ranked[0].statistics["aled"].max()

    def matters(term: TermResult) -> bool:
        if "aled_p" in term.statistics:
            return bool(term.statistics["aled_p"].min() <= ALPHA)
        return bool(term.statistics["aled"].max() > _SLIGHT * largest)

    real, rest = ([term for term in ranked if matters(term) == side] for side in (True, False))
    found = [f"The {about.scale()} depends most on {_names(real[:_LEADING])}."] if real else []
    found += filter(None, (contrast_sentence(term) for term in real[:1]))
    if rest:
        found.append(
            f"Given the other features, the data show no clear effect of {_names(rest)}."
            if about.testing
            else f"The model makes little or no use of {_names(rest)}."
        )
    if pairs is not None and pairs.about.testing:
        joint = [t for t in pairs.ranked() if t.statistics["aled_p_holm"].min() <= ALPHA]
        found += [f"These features act together: {_names(joint)}."] if joint else []
    return found + _doubts(effects, details)


def _doubts(effects: Result, details: dict[str, str]) -> list[str]:
    about = effects.about
    found = about.cautions() + (about.testing.lines()[1:] if about.testing else [])
    _, scores = headline_score(about, details) or ("", {})
    if poor := {k: v for k, v in scores.items() if v < _POOR.get(k, -np.inf)}:
        found.append(f"The model predicts poorly ({score_text(poor)}), so trust its curves little.")
    if about.testing is None and about.bootstrap is None:
        found.append("There are no intervals or p-values here, so small effects may be chance.")
    return found
