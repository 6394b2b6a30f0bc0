"""Where a node was and when it was available, as far as its run is traced."""

import itertools
import math
from itertools import pairwise

import numpy as np

from desim.core.units import Array, Position
from desim.kernel.clock import DECISION, SAME_INSTANT, Clock, Life, Owner, Process, Timer
from desim.models.mobility.base import Mobility, as_position

MOST_TRACK_SAMPLES = 20_000  # of one pure mobility
_LONGEST_STEP_S = 3600  # between two questions to an undeclared one


class History:
    """Each list holds the time of a change, and what held from then on."""

    def __init__(self, mobility: Mobility, available: bool, traced_s: float) -> None:
        self.traced_s = traced_s
        self.mobilities = [(0.0, mobility)]
        self.availability = [(0.0, available)]
        self.series: list[tuple[str, float, float]] = []  # names, times and values that it recorded
        self.samples: list[tuple[float, Position]] = []  # all that an undeclared mobility said

    def track(self, end_s: float) -> Array:
        """Rows of time, east, north and up, with straight lines between the columns."""
        sampled = np.reshape([(time_s, *xyz) for time_s, xyz in self.samples], (-1, 4)).T
        stops_s = [*(time_s for time_s, _ in self.mobilities[1:]), end_s]
        pieces = []
        for (start_s, mobility), stop_s in zip(self.mobilities, stops_s, strict=True):
            if mobility.pure:
                step_s = max(mobility.step_s(), end_s / MOST_TRACK_SAMPLES)
                times_s = mobility.sample_times_s(start_s, stop_s, step_s)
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


class Follower:
    """Asks an undeclared mobility, which may have a state, at most once an instant.

    It also asks every `step_s`, traced or not, so that tracing a run does not change it.
    """

    def __init__(
        self, clock: Clock, node: str, mobility: Mobility, step_s: float, history: History
    ) -> None:
        self.is_replaced = False  # by another mobility
        self._mobility = mobility
        self._clock = clock
        self._history = history
        self._who = f"the mobility of node {node!r}"
        self._step_s = step_s or min(mobility.step_s(), _LONGEST_STEP_S)
        self._asked_s = -math.inf
        Process(clock, self._ask_at_even_steps, Owner(self._who))

    def position(self) -> Position:
        """Where the node is now."""
        now_s = self._clock.now
        if now_s > self._asked_s + SAME_INSTANT * self._step_s:
            try:
                self._answer = as_position(self._mobility.at(now_s))
            except Exception as error:
                raise self._clock.blame(error, self._who, self._mobility.at) from error
            self._asked_s = now_s
            if now_s <= self._history.traced_s:
                self._history.samples.append((now_s, self._answer))
        return self._answer

    def _ask_at_even_steps(self) -> Life:
        clock = self._clock
        for step in itertools.count(math.floor(clock.now / self._step_s)):
            yield Timer(clock, max(0.0, step * self._step_s - clock.now), DECISION)
            if self.is_replaced:
                return
            self.position()
