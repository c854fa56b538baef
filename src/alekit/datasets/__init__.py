"""Example data."""

from importlib import resources

import pandas as pd

__all__ = ["load_airquality", "load_diamonds"]

_DIAMOND_LEVELS = {
    "cut": ["Fair", "Good", "Very Good", "Premium", "Ideal"],
    "color": list("DEFGHIJ"),
    "clarity": ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"],
}


def load_airquality() -> pd.DataFrame:
    """Return daily air quality in New York, May to September 1973, as a pandas frame.

    There are 153 rows of Ozone, Solar.R, Wind, Temp, Month and Day. Ozone and Solar.R have missing
    values. From R's `datasets`; the data are the New York State Department of Conservation's and
    the National Weather Service's.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> alekit.datasets.load_airquality().shape
    (153, 6)
    """
    with resources.files(__name__).joinpath("airquality.csv").open("rb") as file:
        return pd.read_csv(file)


def load_diamonds() -> pd.DataFrame:
    """Return the price, size and grades of 1,000 diamonds, as a pandas frame.

    These are the rows of ggplot2's `diamonds` that the examples of R's `ale` package sample.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> alekit.datasets.load_diamonds().shape
    (1000, 10)
    """
    dtypes = {name: pd.CategoricalDtype(levels) for name, levels in _DIAMOND_LEVELS.items()}
    with resources.files(__name__).joinpath("diamonds.csv").open("rb") as file:
        return pd.read_csv(file, dtype=dtypes)
