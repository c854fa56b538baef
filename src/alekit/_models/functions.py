"""Models that are called directly: plain functions and PyTorch modules."""

import copy
import inspect
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._data.rows import Rows
from alekit._models.adapter import RESPONSES, Adapter


def parameters_of(function: Any) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # some compiled functions have no signature
        return set()


class Function(Adapter):
    """`response` only says what the function already returns, except that "log" takes its log."""

    responses = tuple(name for name in RESPONSES if name != "log")

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        taken = parameters_of(model)
        self._is_rate = "exposure" in taken
        self.takes_offset = self._adds_offset = "offset" in taken
        self._is_given_offset = False

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        return self._with_offset(X, response, np.zeros(X.shape[0]))

    def _with_offset(self, X: Any, response: str, offset: Array) -> Any:
        options = {"exposure": np.ones(len(offset))} if self._is_rate else {}
        return self.model(X, **options, **({"offset": offset} if self._is_given_offset else {}))

    def _for_rows(self, rows: Rows) -> Adapter:
        """A parameter of such a name keeps its default unless the rows have values for it."""
        own = copy.copy(self)
        own._is_rate &= rows.exposure is not None
        own._is_given_offset = self._adds_offset and not (rows.offset is None is rows.exposure)
        return own


class TorchModule(Function):
    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        import torch

        tensors = [*self.model.parameters(), *self.model.buffers()]
        like = next((t for t in tensors if t.is_floating_point()), torch.empty(0))
        inputs = torch.tensor(as_table(X).floats(), dtype=like.dtype, device=like.device)
        is_training = any(getattr(module, "training", False) for module in self.model.modules())
        with torch.no_grad():
            return (_twin(self.model).eval() if is_training else self.model)(inputs)


def _twin(module: Any) -> Any:
    """Return a module with the same tensors but its own modes, so that the user's never change."""
    import torch

    if isinstance(module, torch.jit.ScriptModule):
        return copy.deepcopy(module)
    twin = object.__new__(type(module))
    parts = {name: None if part is None else _twin(part) for name, part in module._modules.items()}
    twin.__dict__.update(module.__dict__, _modules=parts)
    return twin
