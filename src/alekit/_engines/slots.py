"""From the change that each pin makes to a row's margins, to a plan's contrasts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._engines.plan import Plan

Link = Callable[[Array], Array]

_CORNER_VALUES_AT_ONCE = 2**16


@dataclass(frozen=True)
class Slots:
    """Where each pin's and each pair of pins' change is added. Slot 0 is discarded.

    Without a link, changes go with their signs straight into the contrasts. With one, each has
    its own slot, and `corners` lists the slots that add up to each corner's margin.
    """

    singles: Array  # (pins, 2): slot and sign
    pairs: Array  # (pins, pins, 2), or empty
    count: int
    corners: Array | None = None  # (corners per contrast, contrasts, slots per corner)
    signs: tuple[int, ...] = ()

    @classmethod
    def of(cls, plan: Plan, linked: bool) -> "Slots":
        n_pins, order = len(plan.pinned_features), max(map(len, plan.terms), default=1)
        singles = np.zeros((n_pins, 2), np.int32)
        pairs = np.zeros((n_pins * (order - 1), n_pins, 2), np.int32)

        def assign(corner: tuple[int, ...], slot: int, sign: int) -> None:
            if len(corner) == 1:
                singles[corner] = slot, sign
            else:
                pairs[corner] = pairs[corner[::-1]] = slot, sign

        if not linked or not plan.contrasts:
            for corner, [(index, sign), *_] in plan.corners.items():
                # Corners with fewer pins cancel.
                if len(corner) == order:
                    assign(corner, index + 1, sign)
            return cls(singles, pairs, len(plan.contrasts) + 1)

        slots: dict[tuple[int, ...], int] = {}
        corners = np.zeros((2**order, len(plan.contrasts), 2**order - 1), np.intp)
        for index, contrast in enumerate(plan.contrasts):
            for position, (corner, _) in enumerate(contrast):
                parts = dict.fromkeys([*((pin,) for pin in corner), corner] if corner else [])
                for column, part in enumerate(parts):
                    corners[position, index, column] = slots.setdefault(part, len(slots) + 1)
        for part, slot in slots.items():
            assign(part, slot, 1)
        return cls(singles, pairs, len(slots) + 1, corners, tuple(s for _, s in plan.contrasts[0]))

    def filled(self, by_pin: Array) -> Array:
        """Return the changes, if these (pins, rows, margins) are all and no two pins interact."""
        changes = np.zeros((self.count, *by_pin.shape[1:]))
        slots, signs = self.singles.T
        changes[slots[signs > 0]] = by_pin[signs > 0]
        changes[slots[signs < 0]] -= by_pin[signs < 0]
        return changes

    def contrasts(self, margins: Array, changes: Array, link: Link, out: Array) -> None:
        """Apply the link at each corner, and only then take the differences."""
        assert self.corners is not None
        changes[0] = 0
        out[...] = 0
        for part in spans(len(out), _CORNER_VALUES_AT_ONCE // margins.size):
            for slots, sign in zip(self.corners[:, part], self.signs, strict=True):
                corner = changes[slots[:, 0]]
                corner += margins
                for more in slots.T[1:]:
                    corner += changes[more]
                (np.add if sign > 0 else np.subtract)(out[part], link(corner), out=out[part])
