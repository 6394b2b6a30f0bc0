"""Messages that are listed before a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from desim.core.units import Array


@dataclass(frozen=True, eq=False)
class MessageLog:
    """Who sends what to whom, and when. Each field but `notes` has an entry for each message."""

    times_s: Array  # rising
    sources: Sequence[str]
    destinations: Sequence[tuple[str, ...]]  # any one of them will do
    mbit: Array
    within_s: Array  # how long the message lives; inf for no limit
    priority: Array
    notes: tuple[str, ...] = ()  # warnings to show to the user
