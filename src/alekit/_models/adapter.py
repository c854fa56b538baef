"""What alekit needs to know about a family of models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.rows import Rows

NOISE_COLUMN = "random_variable"
TIMED_RESPONSES = ("survival", "cumulative_hazard", "rmst")
SURVIVAL_RESPONSES = (*TIMED_RESPONSES, "risk")
RESPONSES = ("predict", "proba", "raw", "log", *SURVIVAL_RESPONSES)


def refusal(name: str, why: str, call: str = "model.predict(X)") -> TypeError:
    return TypeError(
        f"alekit cannot tell what the outputs of this {name} mean: {why}. Pass a function that "
        f"returns the numbers to explain, such as: lambda X: {call}"
    )


@dataclass(frozen=True)
class Training:
    """The data for one refit.

    Attributes
    ----------
    X : table
        In the user's own container. The adapter may keep or change it.
    y : ndarray
        The outcome, one entry per row of `X`.
    sample_weight : ndarray or None
        The weights given to the `Explainer` times the counts, for these rows.
    rows : ndarray
        For each row, its position in the original data.
    seed : int
        For whatever is random in the fit.
    noise : bool
        True if `X` has an extra last column, which the model must use.
    control : bool
        True if the fit should reproduce the given model, so keep that model's own seed.
    counts : ndarray or None
        How many observations each row now stands for.
    cluster : ndarray or None
        Each row's cluster. A cluster that was drawn twice is two clusters.
    exposure, offset : ndarray or None
        As given to the `Explainer`, for these rows.
    n_original : int
        How many rows the given model was fitted on, for defaults that depend on that.
    """

    X: Any
    y: Array
    sample_weight: Array | None
    rows: Array
    seed: int
    noise: bool = False
    control: bool = False
    counts: Array | None = None
    cluster: Array | None = None
    exposure: Array | None = None
    offset: Array | None = None
    n_original: int = 0

    @property
    def total_offset(self) -> Array | None:
        """The offset plus the log of the exposure, or None if there is neither."""
        if self.exposure is None:
            return self.offset
        return np.log(self.exposure) + (0 if self.offset is None else self.offset)


@dataclass(frozen=True)
class LeastSquares:
    """How a model's refit is a weighted least-squares fit on its columns."""

    weights: Array | None
    adds_intercept: bool = False
    keeps_design: bool = True  # on other rows too, but for the scale of standardised columns
    standardises: bool = False


class Adapter(ABC):
    """Teaches alekit a family of models. Subclass it, and pass an instance as the model.

    Only `predict` is required. `refit` adds the default bootstrap and null distributions.

    Parameters
    ----------
    model : object
        The fitted model, kept as `self.model`.

    Attributes
    ----------
    responses : tuple of str
        The values of `response` that `predict` understands. The first is the default.
    classes : list or None
        A classifier's labels, in the order of its output columns.
    predicts_y : bool
        False if y is on another scale than the predictions.
    picklable : bool
        False if the model does not survive pickling. Its refits then run in threads.
    extrapolates : bool
        False if a refit cannot be asked about values beyond those that it was fitted on.
    splits_rows : bool
        True if a fit holds some rows out, as cross-validation and early stopping do. The bootstrap
        then gives it no copies of a row, which would fall on both sides.
    takes_offset : bool
        True if the model is fitted with an offset, which `predict` leaves out of its "raw" score.
    risk_scale : str or None
        What results call the response "risk", such as "log hazard".
    fit_call : str
        The line of code that error messages show in an example of `fit=`.

    Examples
    --------
    >>> class Polynomial(alekit.Adapter):
    ...     def predict(self, X, response, times):
    ...         return np.polyval(self.model, X["Wind"])
    >>> alekit.Explainer(Polynomial([2, 0]), X).effects().ranked()[0].term
    'Wind'
    """

    responses: tuple[str, ...] = ("predict",)
    classes: list[Any] | None = None
    predicts_y = True
    picklable = True
    extrapolates = True
    splits_rows = False
    takes_offset = False
    risk_scale: str | None = None
    fit_call = "train_your_model(X, y)"
    _adds_offset = False  # it has `_with_offset`
    _is_rate = False  # it predicts per unit of exposure, even if the rows have none
    _lacks: str | None = None  # a per-row argument that it was fitted with, and the rows have not
    _was_tuned = False  # on held-out rows, which a refit does not repeat but `fit=` may

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        """Return one number per row, or one column per class, output or time."""

    def refit(self, training: Training) -> "Adapter":
        """Return an adapter for a new model with the same settings, fitted to `training`."""
        raise TypeError(f"alekit cannot refit this model ({self.name}). Pass fit=.")

    def training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the user's X and y, completed by any data that the model carries."""
        return X, y

    def coefficients(self) -> dict[str, float]:
        """Return the model's coefficients by name, for bootstrap intervals."""
        return {}

    @property
    def name(self) -> str:
        """What results and messages call the model."""
        return str(getattr(self.model, "__name__", type(self.model).__name__))

    @property
    def refittable(self) -> bool:
        """Whether `refit` works for this model."""
        return type(self).refit is not Adapter.refit

    def unwrapped(self) -> tuple[list[Any], Any]:
        """Return the preprocessing steps, and the estimator that they feed."""
        return [], self.model

    def input_names(self) -> set[str] | None:
        """Return the columns that the model reads, if X may hold others."""
        return None

    def fitted_names(self) -> set[str]:
        """Return the names of the columns that the model was fitted on, as far as it knows."""
        return self.input_names() or set()

    def row_data(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        """Return the per-row arguments, completed by what the model knows if X is its own rows.

        The keys are "sample_weight", "counts", "cluster", "exposure", "offset" and "entry".
        """
        return given

    def level_orders(self, X: Any) -> dict[int, Sequence[Any]]:
        """Return the order of levels that the model was trained with, by column position."""
        return {}

    def _coded_columns(self) -> Sequence[int]:
        """Return the positions of the columns that the model takes as categories."""
        return ()

    def _vouched_width(self) -> int | None:
        """Return how many columns `predict` gives, if it is known to give a row the same always."""
        return None

    def _positional_names(self) -> list[str]:
        """Return the columns that the model was fitted on, if it ignores the names of X's."""
        return []

    def _predicted_labels(self, X: Any) -> Array | None:
        return None

    def _for_rows(self, rows: Rows) -> "Adapter":
        """Return the model as it must be asked about rows with such an exposure or offset."""
        return self

    def _with_offset(self, X: Any, response: str, offset: Array) -> Any:
        raise NotImplementedError

    def _least_squares(self, weights: Array | None) -> LeastSquares | None:
        return None

    def event_times(self) -> Array | None:
        """Return a survival model's training event times."""
        return None


def as_rates(training: Training) -> tuple[Array, Array | None]:
    """Return y and the weights for a fit that takes no offset: rates, weighted by exposure."""
    weights, exposure = training.sample_weight, training.exposure
    if exposure is None:
        return training.y, weights
    return training.y / exposure, exposure if weights is None else exposure * weights


def repeated_rows(weights: Array, fitter: str) -> Array:
    """Return rows whose repeats stand in for the weights, for a fit that takes none."""
    if (weights % 1).any():
        raise TypeError(
            f"sample_weight is not whole numbers, and {fitter} takes no weights. "
            "Pass fit=, with the signature fit(X, y, sample_weight)."
        )
    return np.repeat(np.arange(len(weights)), weights.astype(np.intp))
