"""The commands and their flags."""

import codecs
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

from alekit._cli import explain as work
from alekit._cli.errors import blaming_the_model, verdict
from alekit._cli.outputs import Outputs
from alekit._cli.settings import Settings
from alekit._data.binning import CONVENTIONS, LEVEL_ORDERS
from alekit._models.adapter import RESPONSES
from alekit._reading.data_file import DataFile
from alekit._reading.flags import Flags
from alekit._support.limits import MAX_BINS, MAX_DRAWS
from alekit._support.messages import note, say
from alekit._version import __version__

_EXAMPLES = """Examples:

alekit explain houses.csv --target price

alekit explain trial.xlsx --target relapse --p-values --bootstrap 100 --out report.html

alekit explain cohort.csv --time days --event died --fit linear

alekit explain test.parquet --model model.cbm --pairs all --json
"""

app = typer.Typer(
    help="Show what each feature does to a model's predictions.",
    epilog=_EXAMPLES,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _choices(*values: str) -> Any:
    return StrEnum("Choice", {value: value for value in values})


Fit: Any = _choices("forest", "boosting", "linear")
Task: Any = _choices("regression", "classification")
Response: Any = _choices("auto", *RESPONSES)
Method: Any = _choices("conditional", "noise")
Speed: Any = _choices("fast", "precise")
Decimal: Any = _choices(".", ",")
LevelOrder: Any = _choices(*LEVEL_ORDERS)
Convention: Any = _choices(*CONVENTIONS)
Spellings: Any = _choices("keep", "merge")
Sort: Any = _choices("effect", "count")
DateOrder: Any = _choices("dmy", "mdy")


def _panel(title: str) -> Any:
    def option(text: str, *names: str, **more: Any) -> Any:
        return typer.Option(*names, help=text, rich_help_panel=title, **more)

    return option


_model, _measure, _certainty = _panel("Model"), _panel("What to measure"), _panel("Certainty")
_output, _reading = _panel("Output"), _panel("Reading the file")
_COLUMN, _COLUMNS = {"metavar": "COLUMN"}, {"metavar": "A,B"}


def _print_version(asked: bool) -> None:
    if asked:
        say(f"alekit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command(epilog=_EXAMPLES)
def explain(
    data: Annotated[
        Path,
        typer.Argument(
            help="A text table, workbook, or Parquet, Feather, Stata, SPSS or SAS file."
        ),
    ],
    target: Annotated[str | None, _model("The column to predict.", **_COLUMN)] = None,
    time: Annotated[str | None, _model("Survival data: the follow-up time.", **_COLUMN)] = None,
    event: Annotated[
        str | None, _model("Survival data: 1 for an event, else 0.", **_COLUMN)
    ] = None,
    fit: Annotated[
        Fit | None, _model("forest (the default), boosting or linear.", metavar="KIND")
    ] = None,
    task: Annotated[
        Task | None,
        _model("regression or classification; by default as the target suggests.", metavar="KIND"),
    ] = None,
    model: Annotated[
        Path | None, _model("A saved skops, XGBoost, LightGBM or CatBoost model.", metavar="FILE")
    ] = None,
    allow_pickle: Annotated[
        bool, _model("Load a model file that can run code.", "--allow-pickle")
    ] = False,
    exclude: Annotated[list[str] | None, _model("Columns to leave out.", **_COLUMNS)] = None,
    keep: Annotated[
        list[str] | None, _model("Use these although they look like identifiers.", **_COLUMNS)
    ] = None,
    weights: Annotated[str | None, _model("The weight of each row.", **_COLUMN)] = None,
    counts: Annotated[
        str | None, _model("How many observations each row stands for.", **_COLUMN)
    ] = None,
    cluster: Annotated[
        str | None, _model("Rows with the same value belong together.", **_COLUMN)
    ] = None,
    exposure: Annotated[
        str | None, _model("How long each row was at risk; the target is a count.", **_COLUMN)
    ] = None,
    offset: Annotated[
        str | None, _model("A known term on a saved model's link scale.", **_COLUMN)
    ] = None,
    train: Annotated[
        Path | None, _model("The training data, if DATA is held out.", metavar="FILE")
    ] = None,
    features: Annotated[list[str] | None, _measure("Show only these.", **_COLUMNS)] = None,
    categorical: Annotated[list[str] | None, _measure("Treat these as levels.", **_COLUMNS)] = None,
    pairs: Annotated[
        list[str] | None,
        _measure(
            "Interactions: A:B, all, none, or top (among the 6 strongest features), "
            "which is the default in a report.",
            metavar="PAIRS",
        ),
    ] = None,
    classes: Annotated[
        list[str] | None, _measure("The class to explain.", "--class", metavar="LABEL")
    ] = None,
    response: Annotated[
        Response, _measure(f"The scale: auto, {', '.join(RESPONSES)}.", metavar="SCALE")
    ] = "auto",
    times: Annotated[
        list[str] | None, _measure("The survival times to explain.", metavar="T,T")
    ] = None,
    bins: Annotated[
        int | None,
        _measure(
            "Bins per feature; by default 25, or fewer for pairs on few rows.",
            min=1,
            max=MAX_BINS,
            metavar="N",
        ),
    ] = None,
    level_order: Annotated[
        LevelOrder, _measure("auto (no order), declared (sorted) or similarity.", metavar="ORDER")
    ] = "auto",
    convention: Annotated[
        Convention, _measure("rows, or r for the definitions of R's packages.", metavar="NAME")
    ] = "rows",
    by: Annotated[str | None, _measure("A curve per level or quartile of this.", **_COLUMN)] = None,
    subgroups: Annotated[
        list[str] | None, _measure("Find rules under which these act differently.", **_COLUMNS)
    ] = None,
    at: Annotated[
        list[str] | None, _measure("A contrast's two values.", metavar="COLUMN=FROM,TO")
    ] = None,
    reference: Annotated[
        list[str] | None, _measure("The level to contrast with.", metavar="COLUMN=LEVEL")
    ] = None,
    ratios: Annotated[bool, _measure("Give odds, hazard or rate ratios.", "--ratios")] = False,
    compare: Annotated[
        list[Path] | None, _measure("Another model's saved result.", metavar="FILE.alekit")
    ] = None,
    bootstrap: Annotated[
        int, _certainty("Replicates for intervals.", min=0, max=MAX_DRAWS, metavar="N")
    ] = 0,
    refit: Annotated[bool, _certainty("Whether each replicate refits the model.")] = True,
    p_values: Annotated[
        bool, _certainty("Test each feature and pair against chance.", "--p-values")
    ] = False,
    method: Annotated[
        Method | None,
        _certainty("Test by refits, against the conditional or the noise null.", metavar="NULL"),
    ] = None,
    speed: Annotated[
        Speed | None, _certainty("fast (the default) or precise.", metavar="SPEED")
    ] = None,
    draws: Annotated[
        int | None, _certainty("Exactly this many draws.", min=1, max=MAX_DRAWS, metavar="N")
    ] = None,
    checkpoint: Annotated[
        Path | None, _certainty("Keep the draws here, and resume from them.", metavar="FILE")
    ] = None,
    seed: Annotated[
        int, _certainty("For the model and all draws.", min=0, max=2**32 - 1, metavar="N")
    ] = 0,
    jobs: Annotated[int, _certainty("Workers; -1 is all cores.", metavar="N")] = -1,
    out: Annotated[
        list[Path] | None,
        _output(
            "A report (.html), plot (.png, .svg, .pdf) or result (.alekit); may be repeated. "
            "With no output flag: DATA-effects.png.",
            metavar="FILE",
        ),
    ] = None,
    tables: Annotated[
        Path | None, _output("Write CSV files to this folder.", metavar="DIR")
    ] = None,
    label: Annotated[
        list[str] | None, _output("What plots and reports call a column.", metavar="COLUMN=TEXT")
    ] = None,
    observed: Annotated[
        bool, _output("Plot observed and predicted means too.", "--observed")
    ] = False,
    sort: Annotated[Sort | None, _output("Plot levels by effect or count.", metavar="KEY")] = None,
    as_json: Annotated[bool, _output("Print one JSON object.", "--json")] = False,
    sep: Annotated[
        str | None,
        _reading("What separates the columns: one character, tab or space.", metavar="CHAR"),
    ] = None,
    decimal: Annotated[
        Decimal | None, _reading("The decimal mark: a point or a comma.", metavar="MARK")
    ] = None,
    date_order: Annotated[DateOrder | None, _reading("dmy or mdy.", metavar="ORDER")] = None,
    na: Annotated[
        list[str] | None, _reading("A further text that means missing.", metavar="TEXT")
    ] = None,
    not_na: Annotated[
        list[str] | None,
        _reading("A value that only looks like a code for missing.", metavar="TEXT"),
    ] = None,
    spellings: Annotated[
        Spellings | None, _reading("keep or merge levels such as APC and Apc.", metavar="CHOICE")
    ] = None,
    value_labels: Annotated[
        bool, _reading("Whether Stata, SPSS and SAS codes get their labels.")
    ] = True,
    encoding: Annotated[str | None, _reading("Such as cp1251.", metavar="NAME")] = None,
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", metavar="NAME")] = None,
    header_row: Annotated[
        int | None, _reading("The line with the column names.", min=1, metavar="N")
    ] = None,
    no_header: Annotated[bool, _reading("Call the columns V1, V2, ...", "--no-header")] = False,
    last_row: Annotated[
        int | None, _reading("The last line of the table.", min=1, metavar="N")
    ] = None,
) -> None:
    """Fit a model to a data file, or load one, and show what each feature does."""
    if model is not None and (fit or task):
        raise ValueError("--fit and --task make a new model, so they cannot go with --model.")
    try:
        encoding = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(
            f"--encoding {encoding!r} is unknown. Try cp1250, cp1251 or cp932."
        ) from None
    if no_header and header_row:
        raise ValueError("Give either --header-row or --no-header.")
    sep = sep and {"tab": "\t", "\\t": "\t", "space": " "}.get(sep, sep)
    if sep is not None and len(sep) != 1:
        raise ValueError(f"--sep must be one character, tab or space; got {sep!r}.")
    settings = Settings(
        target=target,
        time=time,
        event=event,
        weights=weights,
        counts=counts,
        cluster=cluster,
        exposure=exposure,
        offset=offset,
        model=model,
        allow_pickle=allow_pickle,
        fit=str(fit or "forest"),
        task=task and str(task),
        features=features or (),
        keep=keep or (),
        exclude=exclude or (),
        categorical=categorical or (),
        pairs=pairs or (),
        classes=classes or (),
        response=str(response),
        times=_numbers(times or ()),
        bins=bins,
        level_order=str(level_order),
        convention=str(convention),
        by=by,
        subgroups=subgroups or (),
        at=at or (),
        reference=reference or (),
        ratios=ratios,
        compare=compare or (),
        labels=label or (),
        bootstrap=bootstrap,
        refit=refit,
        p_values=p_values,
        by_null=bool(method or speed or draws or checkpoint),
        method=str(method or "conditional"),
        speed=str(speed or "fast"),
        draws=draws,
        checkpoint=checkpoint,
        seed=seed,
        jobs=jobs,
    )
    default = [] if tables or as_json else [Path(f"{data.name.partition('.')[0]}-effects.png")]
    outputs = Outputs(out or default, tables, as_json, observed, sort and str(sort))
    outputs.check([data, *filter(None, [model, train]), *(compare or ())], checkpoint)
    flags = Flags(
        separator=sep,
        encoding=encoding,
        sheet=sheet,
        header_row=0 if no_header else header_row,
        last_row=last_row,
        decimal=decimal and str(decimal),
        date_order=date_order and str(date_order),
        missing=tuple(na or ()),
        not_missing=tuple(not_na or ()),
        spellings=spellings and str(spellings),
        value_labels=value_labels,
    )
    training = DataFile(train, replace(flags, last_row=None)) if train else None
    with blaming_the_model(model):
        work.explain(DataFile(data, flags), training, settings, outputs)


def _numbers(given: Sequence[str]) -> list[float]:
    try:
        return [float(part) for text in given for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--times takes numbers, as in 30,365; got {' '.join(given)!r}.") from None


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The report (.html) or plot to write.")] = Path(
        "alekit-demo.html"
    ),
) -> None:
    """Explain a forest of New York's ozone in 1973, with intervals and p-values."""
    with resources.as_file(resources.files("alekit.datasets") / "airquality.csv") as data:
        explain(data, target="Ozone", bootstrap=100, p_values=True, out=[out])


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        app(prog_name="alekit")
    except Exception as error:
        if os.environ.get("ALEKIT_DEBUG"):
            raise
        message, code = verdict(error)
        note(message)
        sys.exit(code)
