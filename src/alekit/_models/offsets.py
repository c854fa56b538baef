"""Check that a model can be explained per unit of exposure, or beside an offset."""

from alekit._data.rows import Rows
from alekit._models.adapter import Adapter
from alekit._models.functions import Function
from alekit._models.links import INVERSES


def check_row_terms(adapter: Adapter, rows: Rows, link: str | None, response: str) -> None:
    if rows.exposure is not None:
        if adapter.responses[0] != "predict" or response not in ("predict", "raw", "log"):
            raise ValueError(
                f"exposure is for models of counts or amounts, which this {adapter.name} is not. "
                "Use offset= for a fixed term on the link scale, or sample_weight= for a weight."
            )
        if (
            adapter.takes_offset
            and link != "log"
            and not (adapter._is_rate or isinstance(adapter, Function))
        ):
            raise ValueError(
                f"exposure needs a log link, which this {adapter.name} does not have. If it was "
                "fitted to rates, pass y / exposure as y, and the exposure as sample_weight."
            )
    if rows.offset is not None and not (
        adapter.takes_offset and (link in INVERSES or adapter._adds_offset)
    ):
        raise TypeError(
            f"alekit cannot give this {adapter.name} an offset. Pass it as a function with the "
            "parameter `offset`: lambda X, offset: np.exp(model.predict(X) + offset)"
        )
