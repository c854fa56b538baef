"""Where the results go. Every path is checked before the work starts."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alekit._report.sentences import APPARENT_SCORE, score_text
from alekit._report.writing import report
from alekit._results import reprs
from alekit._results.comparison import Comparison
from alekit._results.effects import Effects, result_of
from alekit._results.numbers import number
from alekit._support.checks import listing
from alekit._support.files import atomic_write, check_writable
from alekit._support.messages import note, say

_PICTURES = (".png", ".svg", ".pdf")
_FORMATS = (".html", *_PICTURES, ".alekit")
_TABLES: tuple[str, ...] = ("statistics", "effects", "regions", "pair_statistics", "pair_effects")
_TABLES += ("contrasts", "observed", "subgroups", "differences")
_SIGNED_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


@dataclass(frozen=True)
class Findings:
    effects: Effects
    pairs: Effects | None
    details: dict[str, str]
    validation: tuple[str, dict[str, float]] | None
    contrasts: pd.DataFrame
    scale: str
    prints_contrasts: bool
    subgroups: list[Effects]
    comparison: Comparison | None

    @property
    def score(self) -> tuple[str, dict[str, float]]:
        about = result_of(self.effects).about
        return self.validation or (
            "Held-out score" if about.is_held_out else APPARENT_SCORE,
            about.score,
        )


@dataclass(frozen=True)
class Outputs:
    files: list[Path]
    tables: Path | None = None
    as_json: bool = False
    observed: bool = False
    sort: str | None = None

    @property
    def has_report(self) -> bool:
        return any(map(_is_report, self.files))

    def check(self, inputs: list[Path], checkpoint: Path | None) -> None:
        for path in self.files:
            if path.suffix.lower() not in _FORMATS:
                raise ValueError(f"--out {path}: the name must end in one of {listing(_FORMATS)}.")
        targets = [check_writable(path) for path in filter(None, [*self.files, checkpoint])]
        targets += [_for_pairs(path) for path in self.files if not _is_report(path)]
        if self.tables is not None and self.tables.is_dir():
            targets += [check_writable(self.tables / f"{name}.csv") for name in _TABLES]
        elif self.tables is not None and self.tables.exists():
            raise ValueError(f"--tables {self.tables}: that is a file. Name a folder.")
        elif self.tables is not None:
            targets.append(check_writable(self.tables))
        if len({path.resolve() for path in targets}) < len(targets):
            raise ValueError("Two outputs have the same path. Give each its own.")
        for target in targets:
            if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
                raise ValueError(f"Will not write over the input {target}. Choose another name.")

    def write(self, found: Findings) -> None:
        score_kind, score = found.score[0], score_text(found.score[1])
        for path in self.files:
            if _is_report(path):
                details = found.details | ({score_kind: score} if found.validation else {})
                report(
                    path,
                    found.effects,
                    found.pairs,
                    found.comparison,
                    *found.subgroups,
                    details=details,
                )
                note(f"Wrote {path}")
                continue
            for target, result in ((path, found.effects), (_for_pairs(path), found.pairs)):
                if result is not None:
                    _write_result(target, result, found, self)
                    note(f"Wrote {target}")
        if self.tables is not None:
            _write_tables(self.tables, found)
            note(f"Wrote tables to {self.tables}")
        if self.as_json:
            say(json.dumps(_as_json(found), allow_nan=False, default=str))
            return
        if score:
            say(f"{score_kind}: {score}")
        say(_as_text(found.effects, None))
        if found.pairs is not None:
            say(f"\n{_as_text(found.pairs, 10)}")
        if found.prints_contrasts:
            say(f"\n{_contrasts_text(found)}")
        for result in found.subgroups:
            say(f"\n{_as_text(result, None)}")
        if found.comparison is not None:
            say(f"\n{found.comparison!r}")


def _contrasts_text(found: Findings) -> str:
    about = result_of(found.effects).about
    title = about.ratio_label() if found.scale == "ratio" else f"Difference in {about.scale()}"
    shown = found.contrasts.dropna(axis=1, how="all").drop(
        columns=["output"] * (len(about.outputs) == 1)
    )
    return f"{title}:\n{shown.to_string(index=False, float_format=number)}"


def _as_text(effects: Effects, most_rows: int | None) -> str:
    return reprs.as_text(*reprs.summary(result_of(effects)), most_rows)


def _is_report(path: Path) -> bool:
    return path.suffix.lower() == ".html"


def _for_pairs(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-pairs")


def _write_result(path: Path, effects: Effects, found: Findings, asked: "Outputs") -> None:
    if path.suffix.lower() not in _PICTURES:
        effects.save(path)
        return
    from alekit._plot.comparison import plot_comparison
    from alekit._plot.export import figure_bytes
    from alekit._plot.figures import Look, plot_result

    look = (
        Look(scale=found.scale, observed=asked.observed, sort=asked.sort)
        if effects is found.effects
        else Look()
    )
    if effects is found.effects and found.comparison is not None:
        figure = plot_comparison(*found.comparison._overlaid, scale=found.scale, managed=False)
    else:
        figure = plot_result(result_of(effects), None, look, managed=False, ranked=True)
    content = figure_bytes(figure, path.suffix.lower()[1:])
    with atomic_write(path) as file:
        file.write(content)


def _as_cell(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value


def _write_tables(folder: Path, found: Findings) -> None:
    effects, pairs = found.effects, found.pairs
    frames = {"statistics": effects.statistics(), "effects": effects.table()}
    if result_of(effects).has_regions:
        frames["regions"] = effects.regions()
    if pairs is not None:
        frames |= {"pair_statistics": pairs.statistics(), "pair_effects": pairs.table()}
    frames["contrasts"] = found.contrasts
    if result_of(effects).terms[0].observed is not None:
        frames["observed"] = effects.observed()
    if found.subgroups:
        frames["subgroups"] = pd.concat([result.table() for result in found.subgroups])
    if found.comparison is not None:
        frames["differences"] = found.comparison.differences()
    folder.mkdir(exist_ok=True)
    for name, frame in frames.items():
        safe = frame.apply(
            lambda column: column.map(_as_cell) if column.dtype.kind == "O" else column
        )
        with atomic_write(folder / f"{name}.csv") as file:
            # Excel needs the byte-order mark to read anything beyond ASCII as UTF-8.
            text = safe.to_csv(index=False, lineterminator="\n")
            file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    if stale := [
        f"{name}.csv"
        for name in _TABLES
        if name not in frames and (folder / f"{name}.csv").exists()
    ]:
        note(f"{listing(stale)} in {folder} is from an earlier run.")


def _finite(values: dict[str, Any]) -> dict[str, Any]:
    return {
        k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in values.items()
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [_finite(row) for row in frame.to_dict("records")]


def _as_json(found: Findings) -> dict[str, Any]:
    effects, result = found.effects, result_of(found.effects)
    about = result.about
    assert result.r_squared is not None
    return {
        "version": about.version,
        "model": about.model,
        "n_rows": about.n_rows,
        "response": about.response,
        "outputs": about.outputs,
        "score": {"kind": found.score[0], **_finite(found.score[1])},
        "explained_variance": result.r_squared.tolist(),
        "notes": about.lines()[1:] + about.cautions(),
        "statistics": _records(effects.statistics()),
        "contrasts": _records(found.contrasts),
        "methods": effects.methods(),
        "subgroups": [row for own in found.subgroups for row in _records(own.statistics())],
        **({"pairs": _records(found.pairs.statistics())} if found.pairs else {}),
    }
