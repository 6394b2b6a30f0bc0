"""What the timed script did, in words."""

from collections.abc import Collection

import pandas as pd

from desim.report.words import number

_VERBS = {"fail": "fails", "repair": "is repaired", "recall": "is recalled"}
# Folders of format 1 have the node, the action and its value only within the event's text.
_FORMAT_1 = rf"^(?P<node>.+) (?P<action>{'|'.join(_VERBS)}|fade)(?: (?:loss_db=)?(?P<value>\S+))?$"


class EventLog:
    """The events of one run. A fade of a satellite's link is called a storm."""

    def __init__(self, events: pd.DataFrame, satellites: Collection[str]) -> None:
        if "action" not in events:
            events = events.join(events["event"].astype(str).str.extract(_FORMAT_1))
        value = pd.to_numeric(events["value"], errors="coerce")
        self._events = events.assign(value=value).sort_values("time_s", kind="stable")
        self._satellites = satellites

    @property
    def first_failure_s(self) -> float | None:
        """When a node is first made to fail."""
        return min(self._events["time_s"][self._events["action"] == "fail"], default=None)

    def moments(self) -> dict[float, list[str]]:
        """What happened at each time. An event that the script labelled keeps its label."""
        moments: dict[float, list[str]] = {}
        columns = ["time_s", "event", "node", "action", "value"]
        for time_s, *event in self._events[columns].to_numpy():
            happened = moments.setdefault(float(time_s), [])
            if (words := self._in_words(*event)) not in happened:
                happened.append(words)
        return moments

    def fades(self, end_s: float) -> pd.DataFrame:
        """Each spell of loss on a node's link, as a row for the schedule."""
        fades = self._events[self._events["action"] == "fade"]
        until_s = fades.groupby("node")["time_s"].shift(-1, fill_value=end_s)
        spells = {
            "node": fades["node"],
            "activity": [self._fade_name(node) for node in fades["node"]],
            "place": "",
            "start_s": fades["time_s"],
            "end_s": until_s,
            "loss_db": fades["value"],
        }
        return pd.DataFrame(spells)[fades["value"] > 0]

    def _fade_name(self, node: str) -> str:
        return "storm" if node in self._satellites else "fade"

    def _in_words(self, event: str, node: str, action: str, value: float) -> str:
        label, found, _ = event.partition(f"{node} {action}")
        if not found or (label and not label.endswith(": ")):
            return event
        if action == "fade" and value > 0:
            return f"{label}{self._fade_name(node)} starts: {node} loses {number(value)} dB"
        if action == "fade" and value == 0:
            return f"{label}{self._fade_name(node)} ends for {node}"
        return f"{label}{node} {_VERBS[action]}" if action in _VERBS else event
