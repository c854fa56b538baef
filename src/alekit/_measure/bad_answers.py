"""Say for which row and setting the model returned something that is not a finite number."""

from typing import NoReturn

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.links import STAYS
from alekit._data.rows import Rows
from alekit._engines.plan import Plan
from alekit._engines.predict import variant
from alekit._models.predictor import Predictor
from alekit._support.checks import listing, plain


def refuse_answer(predictor: Predictor, row: Rows, plan: Plan, pins: Array) -> NoReturn:
    corners = sorted(plan.corners, key=len)
    answers = predictor(row, [variant(plan, pins, corner) for corner in corners])
    first = int(np.isfinite(answers).all(1).argmin())
    moved = [(plan.pinned_features[pin], pins[pin, 0]) for pin in corners[first]]
    settings = [f"{f.name!r} set to {plain(f.labels[at])}" for f, at in moved if at != STAYS]
    setting = " and ".join(settings) or f"its own value of {plan.terms[0][0].name!r}"

    table, bad = row.table, "NaN" if np.isnan(answers[first]).any() else "infinity"
    fix = "Make the model return a finite number there, or narrow the edges with n_bins."
    if missing := [name for j, name in enumerate(table.names) if pd.isna(table.values(j)[0])]:
        fix = (
            f"That row has no value for {listing(missing)}: drop such rows, or impute in the model."
        )
    raise ValueError(f"The model returned {bad} for a row with {setting}. {fix}")
