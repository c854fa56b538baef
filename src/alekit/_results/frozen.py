"""Make a result's contents as unchangeable as its fields."""

from dataclasses import fields
from typing import Any, NoReturn

import numpy as np


class FrozenDict(dict[Any, Any]):
    """Unlike a mapping proxy, this prints and pickles as a dict does."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Results cannot be changed. Make a copy with dict(...).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif type(value) is tuple and value and isinstance(value[0], np.ndarray):
        value = tuple(map(_frozen, value))
    elif type(value) is dict:
        value = FrozenDict({key: _frozen(item) for key, item in value.items()})
    return value


class Frozen:
    """A base for frozen dataclasses that hold arrays and dicts."""

    def __post_init__(self: Any) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _frozen(getattr(self, field.name)))
