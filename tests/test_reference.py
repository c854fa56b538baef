"""R's ALEPlot and ale packages are the oracle."""

import json

import numpy as np
import pytest
from helpers import DATA, airquality, curve, diamonds
from numpy.testing import assert_allclose

import alekit


def airquality_model(d):
    interaction = 0.2 * (d.Wind - 10) * (d.Temp - 78)
    curves = 0.05 * d["Solar.R"] + 400 / (d.Wind + 2) + 0.03 * (d.Temp - 55) ** 2
    return curves - interaction + d.Month * np.sqrt(d.Temp) - 70


def diamonds_model(d):
    cut, color, clarity = (d[name].cat.codes.astype(float) for name in ("cut", "color", "clarity"))
    size = 3500 * d.carat**1.7 * (1 + 0.09 * clarity - 0.05 * color)
    return size + 40 * cut**2 - 25 * (d.depth - 62) ** 2 + 6 * (d.table - 57) * d.x


SETS = {"airquality": (airquality_model, airquality), "diamonds": (diamonds_model, diamonds)}
CASES = [
    pytest.param(name, case, id=f"{name}-{':'.join(case['features'])}-{case['source']}")
    for name in SETS
    for case in json.loads((DATA / f"{name}.json").read_text())
]


@pytest.mark.parametrize(("name", "case"), CASES)
def test_matches_r(name, case):
    model, load = SETS[name]
    features, settings = case["features"], case["settings"]
    explainer = alekit.Explainer(model, *load(), convention="r", **settings)
    result = (
        explainer.effects(features) if len(features) == 1 else explainer.interactions([features])
    )
    effect = result[tuple(features)]
    values, grid = curve(effect), [points.tolist() for points in effect.grid]
    if settings.get("level_order") == "similarity" and grid[0] != case["grid"][0]:
        values, grid[0] = values[::-1], grid[0][::-1]
    assert grid == case["grid"]
    assert_allclose(values, case["values"], rtol=0, atol=1e-9)
    statistics = result.statistics().iloc[0]
    for statistic, expected in case.get("statistics", {}).items():
        assert statistics[statistic] == pytest.approx(expected, abs=1e-9), statistic
