"""Everything that an Explainer was given, checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from alekit._data.binning import Binning
from alekit._data.feature import Feature
from alekit._data.source import LocalSource, Source
from alekit._engines.choice import EngineChoice
from alekit._models.adapter import Adapter, Training
from alekit._models.predictor import Predictor


@dataclass(frozen=True)
class Study:
    source: Source
    binning: Binning
    predictor: Predictor
    choice: EngineChoice
    user_fit: Callable[[Training], Adapter] | None
    n_jobs: int
    progress: bool | None
    settings: dict[str, str]  # as results show them
    _features: dict[str, Feature] = field(default_factory=dict, init=False)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.source, LocalSource)

    def features(self, names: Sequence[str]) -> list[Feature]:
        if new := [name for name in dict.fromkeys(names) if name not in self._features]:
            for feature in self.binning.features(self.source, new):
                self._features.setdefault(feature.name, feature)
        return [self._features[name] for name in names]
