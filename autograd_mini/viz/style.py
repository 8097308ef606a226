"""What colours, shapes and widths mean. The hues are Okabe and Ito's, safe for colour blindness."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

FONTS = "Arial,Liberation Sans,Helvetica,sans-serif"  # the first three have the same widths
INK, MUTED, FORWARD = "#1b1f24", "#57606a", "#6e7781"
GRADIENT_INK = "#6a2c91"
ALARM, BROKEN = "#c2280a", "NaN or inf"


class Look(NamedTuple):
    shape: str
    style: str
    fillcolor: str
    color: str


LOOKS = {
    "input": Look("box", "filled", "#d7ecfa", "#0072b2"),
    "constant": Look("box", "filled,dashed", "#edf6fc", "#0072b2"),
    "parameter": Look("note", "filled", "#fde9bf", "#b87d00"),
    "op": Look("box", "filled,rounded", "#ffffff", "#57606a"),
    "module": Look("tab", "filled", "#dfe4ea", "#57606a"),
    "fold": Look("box3d", "filled", "#fbf1f7", "#b0578b"),
    "output": Look("box", "filled,rounded", "#cdeee2", "#00795a"),
    BROKEN: Look("box", "filled", "#ffd9d0", ALARM),
}

# From a vanishing gradient, through one of norm 1, to an exploding one.
STOPS = (0.0, 0.35, 0.7, 1.0)
COLOURS = ((160, 200, 228), (70, 140, 205), (106, 44, 145), (230, 110, 0))


def colour_at(level: float) -> str:
    channels = (np.interp(level, STOPS, ramp) for ramp in zip(*COLOURS, strict=True))
    return "#" + "".join(f"{round(channel):02x}" for channel in channels)


def width_at(level: float) -> float:
    return 0.8 + 6.2 * level**2


class Scale:
    """Gradient norms on a log scale. Norm 1 looks the same in every picture."""

    def __init__(self, sizes: Iterable[float]) -> None:
        powers = [math.log10(size) for size in sizes if 0 < size < math.inf]
        self.smallest, self.largest = min(powers, default=0), max(powers, default=0)
        # A wide least range, so that a healthy network does not look ill.
        self.low, self.high = min(self.smallest, -6), max(self.largest, 6)

    def level(self, size: float) -> float:
        """From 0 for the least to 1 for the greatest."""
        if not 0 < size < math.inf:
            return float(size != 0)
        power = math.log10(size)
        if power < 0:
            return STOPS[2] * max(0, 1 - power / self.low)
        return STOPS[2] + (1 - STOPS[2]) * min(1, power / self.high)

    def colour(self, size: float) -> str:
        return colour_at(self.level(size)) if math.isfinite(size) else ALARM

    def width(self, size: float) -> float:
        return width_at(self.level(size))

    def ticks(self) -> list[float]:
        """At most six powers of ten that span the picture's gradients."""
        low, high = math.floor(self.smallest), min(math.ceil(self.largest), 308)
        step = max(1, math.ceil((high - low) / 5))
        return [10.0**power for power in reversed(range(high, low - 1, -step))]
