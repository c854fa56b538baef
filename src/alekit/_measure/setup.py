"""What is measured on: a model, its rows, and the settings of an Explainer."""

from dataclasses import dataclass, replace

from alekit._data.binning import Binning
from alekit._data.features import Features
from alekit._data.rows import Rows
from alekit._data.source import LocalSource, Source
from alekit._models.predictor import Predictor


@dataclass(frozen=True)
class Setup:
    predictor: Predictor
    features: Features
    engine: str
    n_jobs: int
    progress: bool | None
    repeats: int = 1  # how many models like this one are measured, as with refits
    train: Rows | None = None  # what the model was fitted on, if that is not these rows

    @property
    def binning(self) -> Binning:
        return self.features.binning

    @property
    def source(self) -> Source:
        return self.features.source

    @property
    def rows(self) -> Rows:
        """All rows if they are in memory, else an even sample of them."""
        return self.source.at_hand

    def on(self, rows: Rows) -> "Setup":
        return replace(self, features=Features(self.binning, LocalSource(rows)))
