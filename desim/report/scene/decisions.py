"""The agents' choices, by kind of decision."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

MOST_NAMED_OPTIONS = 40
NO_CHOICE = "(none)"
_TITLES = {
    "link": "Which link was chosen when",
    "visit": "Which place was chosen when",
    "backhaul": "Which backhaul carried what",
}


class Decisions(NamedTuple):
    """One kind of decision, such as `link` or `visit`, and a chart's worth of its choices.

    Each choice holds from `start_s` to `end_s`, and lies in the `row` of one of the `options`.
    """

    agent: str
    options: list[str]
    choices: pd.DataFrame
    totals: pd.DataFrame  # also of nodes that the chart leaves out
    choosers: int  # how many nodes the totals count

    @property
    def title(self) -> str:
        """The chart's heading."""
        return _TITLES.get(self.agent, f"Choices of {self.agent}")

    @property
    def has_traffic(self) -> bool:
        """Whether the choices say how much data each one carried."""
        return "carried_mbit" in self.choices


def all_choices(choices: pd.DataFrame, backhaul: pd.DataFrame, end_s: float) -> pd.DataFrame:
    """The rows of both tables, each with its `agent` and the time for which it holds."""
    if "agent" not in choices:  # format 1
        choices = choices.assign(agent="link" if "rate_bps_hz" in choices else "visit")
    if len(backhaul):
        is_repeated = (choices["agent"] == "link") & choices["node"].isin(backhaul["node"])
        choices = pd.concat([choices[~is_repeated], backhaul.assign(agent="backhaul")])
    choices = choices.sort_values("time_s", kind="stable", ignore_index=True)
    start_s = choices["time_s"]
    until_s = choices.groupby(["agent", "node"])["time_s"].shift(-1, fill_value=end_s)
    lasts_s = until_s - start_s

    # A link is chosen for one slot, however long its node is silent afterwards.
    is_slotted = choices["agent"].isin(["link", "backhaul"])
    slot_s = lasts_s[is_slotted].groupby(choices["agent"]).transform("median")
    lasts_s = lasts_s.clip(upper=slot_s.reindex(choices.index))
    names = choices["choice"].astype(str).replace("", NO_CHOICE)
    held = choices.assign(choice=names, start_s=start_s, end_s=start_s + lasts_s)
    return held.drop(columns="time_s")


def by_agent(
    choices: pd.DataFrame,
    offered: Mapping[str, Sequence[str]],
    satellites: Sequence[str],
    shown: Sequence[str],
) -> list[Decisions]:
    """A chart for each agent of the `shown` nodes.

    `offered` options get a row even if they are never chosen. In the backhaul's chart,
    `satellites` share one row.
    """
    charts = []
    for agent in choices["agent"][choices["node"].isin(shown)].unique():
        rows = choices[choices["agent"] == agent].dropna(axis="columns", how="all")
        names = rows["choice"]
        if agent == "backhaul":
            names = names.mask(names.isin(satellites), "satellites")
        options = _options(offered.get(agent, []), list(names.unique()))
        row = pd.Index(options).get_indexer(pd.Index(names))
        drawn = rows.drop(columns="agent").assign(row=row)[rows["node"].isin(shown)]
        charts.append(
            Decisions(agent, options, drawn, _totals(rows, names), rows["node"].nunique())
        )
    return charts


def _totals(choices: pd.DataFrame, options: pd.Series[str]) -> pd.DataFrame:
    """Each chosen option's `share` of the time and its `carried_mbit`, the most used first."""
    amounts = choices.assign(share=choices["end_s"] - choices["start_s"])
    amounts = amounts.reindex(columns=["share", "carried_mbit"])
    totals = amounts.groupby(options.rename("option")).sum(min_count=1)
    totals["share"] /= totals["share"].sum() or 1
    return totals.sort_values("share", ascending=False, kind="stable")


def _options(offered: Sequence[str], chosen: list[str]) -> list[str]:
    """All that could be chosen or, if that is too much, all that was, as it first came up."""
    everything = list(dict.fromkeys([*offered, *sorted(chosen, key=_natural_order)]))
    return everything if len(everything) <= MOST_NAMED_OPTIONS else chosen


def _natural_order(name: str) -> list[str | float]:
    """Puts `relay2` before `relay10`, and power levels in order of size."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", name)
    return [float(part) if number % 2 else part for number, part in enumerate(parts)]
