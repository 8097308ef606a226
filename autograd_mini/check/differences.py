"""Finite differences that know how far they can be trusted.

No one step suits every function: a long one crosses kinks, and a short one drowns in rounding.
So a slope is measured at a ladder of steps, each with an estimate of its own error.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from autograd_mini.core.arrays import Array

STEPS = (1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1e-1)  # as shares of the input's size
USUAL_STEP = 1e-5
RATIO = 0.6180339887  # irrational, so that rounded values cannot line up by accident
SAFETY = 100  # an estimated error can be small by chance

Change = Callable[[float], Array]  # how far some outputs move for a step along one direction


class Rounding(NamedTuple):
    """How far rounding may move each output."""

    usual: Array
    unseen: Array  # and how much an output that does not move at all may be hiding
    wild: Array  # and what it cannot explain


class Slope(NamedTuple):
    value: Array
    doubt: Array
    step: Array  # the one that gave it


def measure(change: Change, claimed: Array, slack: Array, rounding: Rounding) -> Slope:
    """The slope of each output. A step that gives the claim to within `slack` settles it."""
    up, down = change(USUAL_STEP), change(-USUAL_STEP)
    quick = (up - down) / (2 * USUAL_STEP)
    settled = np.abs(quick - claimed) <= slack
    if not up.any() and not down.any():  # flat, unless the step was lost in rounding
        settled &= change(STEPS[-1]) == 0
    slope = Slope(quick, np.zeros_like(quick), np.full_like(quick, USUAL_STEP))
    if settled.all():
        return slope
    return Slope(*np.where(settled, slope, climb(change, claimed, slack, rounding)))


def climb(
    change: Change, claimed: Array, slack: Array, rounding: Rounding, steps: Sequence[float] = STEPS
) -> Slope:
    """Go from short steps to long ones, for as long as they sharpen what the short ones saw."""
    value, doubt = np.zeros_like(claimed), np.full_like(claimed, np.inf)
    chosen, earlier_scatter = np.zeros_like(claimed), np.zeros_like(claimed)
    for step in steps:
        moves = np.array([change(share * step) for share in (1, -1, RATIO, -RATIO)])
        up, down, near_up, near_down = moves
        outer, inner = (up - down) / 2, (near_up - near_down) / (2 * RATIO)
        estimate = (inner - RATIO**2 * outer) / (1 - RATIO**2) / step  # Richardson's
        # Both terms vanish for a parabola. A kink or a jump leaves one of them.
        scatter = np.abs(outer - inner) + np.abs((near_up + near_down) / RATIO**2 - (up + down))
        scatter = np.where(moves.any(axis=0), scatter, rounding.unseen)
        floor = rounding.usual + np.spacing(np.abs(moves).max(axis=0))
        error = SAFETY * (np.fmax(scatter, earlier_scatter) + floor) / step
        # Wild scatter around no trend says nothing: the function may swing within one step.
        swings = (scatter > rounding.wild) & (error > np.abs(estimate)) & moves.any(axis=0)
        error = np.where(swings, np.maximum(error, 2 * np.abs(claimed)), error)
        error = np.where(np.abs(estimate - claimed) < slack, 0, error)
        better = (error < doubt) & ((np.abs(estimate - value) <= doubt) | (error == 0))
        value, doubt = np.where(better, estimate, value), np.where(better, error, doubt)
        chosen, earlier_scatter = np.where(better, step, chosen), scatter
    return Slope(value, doubt, chosen)


def unprompted(change: Change, claimed: Array, slack: Array, rounding: Rounding) -> Slope:
    """`climb`, with no regard to the claim."""
    return climb(change, claimed, np.zeros_like(slack), rounding)
