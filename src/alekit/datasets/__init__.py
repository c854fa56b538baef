"""Example data."""

from importlib import resources

import pandas as pd

__all__ = ["load_airquality"]


def load_airquality() -> pd.DataFrame:
    """Return daily air quality in New York, May to September 1973, as a pandas frame.

    There are 153 rows of Ozone, Solar.R, Wind, Temp, Month and Day. Ozone and Solar.R have missing
    values. From R's `datasets`; the data are the New York State Department of Conservation's and
    the National Weather Service's.
    """
    with resources.files(__name__).joinpath("airquality.csv").open("rb") as file:
        return pd.read_csv(file)
