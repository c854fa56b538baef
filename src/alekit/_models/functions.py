"""Models that are called directly: plain functions and PyTorch modules."""

from typing import Any

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._models.adapter import RESPONSES, Adapter


class Function(Adapter):
    """`response` only says what the function already returns."""

    responses = RESPONSES

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        return self.model(X)


class TorchModule(Function):
    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        import torch

        tensors = [*self.model.parameters(), *self.model.buffers()]
        like = next((t for t in tensors if t.is_floating_point()), torch.empty(0))
        inputs = torch.tensor(as_table(X).floats(), dtype=like.dtype, device=like.device)
        modes = [(module, module.training) for module in self.model.modules()]
        self.model.eval()
        try:
            with torch.no_grad():
                return self.model(inputs)
        finally:
            for module, was_training in modes:
                module.training = was_training
