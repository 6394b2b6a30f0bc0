"""Where a node was and when it was available, as far as its run is traced."""

import math
from itertools import pairwise

import numpy as np

from desim.core.units import Array, Position
from desim.models.mobility.base import Mobility

MOST_TRACK_SAMPLES = 20_000  # of one pure mobility


class History:
    """Each list holds the time of a change, and what held from then on."""

    def __init__(self, mobility: Mobility, available: bool) -> None:
        self.mobilities = [(0.0, mobility)]
        self.availability = [(0.0, available)]
        self.samples: list[tuple[float, Position]] = []  # all that an undeclared mobility said

    def track(self, end_s: float) -> Array:
        """Rows of time, east, north and up, with straight lines between the columns."""
        sampled = np.reshape([(time_s, *xyz) for time_s, xyz in self.samples], (-1, 4)).T
        stops_s = [*(time_s for time_s, _ in self.mobilities[1:]), end_s]
        pieces = []
        for (start_s, mobility), stop_s in zip(self.mobilities, stops_s, strict=True):
            if mobility.pure:
                times_s = _sample_times_s(mobility, start_s, stop_s, end_s / MOST_TRACK_SAMPLES)
                pieces.append(np.vstack([times_s, mobility.track(times_s)]))
                continue
            first = sampled[0].searchsorted(start_s)
            piece = sampled[:, first : sampled[0].searchsorted(stop_s, "right")]
            held = np.vstack([[stop_s], piece[1:, -1:]]) if piece.size else piece
            pieces += [piece, held]
        track = np.hstack(pieces)
        track[1:] = track[1:].round(2) + 0.0  # adding 0 turns −0 into 0
        is_new = np.append(True, np.diff(track).any(axis=0))
        return track[:, is_new]

    def outages(self, end_s: float) -> list[tuple[float, float]]:
        """The spans in which the node was not available."""
        at_each_instant = dict(self.availability)
        spans: list[tuple[float, float]] = []
        for start_s, stop_s in pairwise(sorted({*at_each_instant, end_s})):
            if not at_each_instant[start_s]:
                continues = spans and spans[-1][1] == start_s
                spans.append((spans.pop()[0] if continues else start_s, stop_s))
        return spans


def _sample_times_s(mobility: Mobility, start_s: float, stop_s: float, least_s: float) -> Array:
    steps = max(1, math.ceil((stop_s - start_s) / max(mobility.step_s(), least_s, 1e-9)))
    corners_s = np.clip(mobility.corners_s(), start_s, stop_s)
    return np.union1d(np.linspace(start_s, stop_s, steps + 1), corners_s)
