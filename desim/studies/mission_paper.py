"""The mission paper: its experiments, and its claims under each reading."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from desim.core.records import Record
from desim.core.units import Array
from desim.experiments.statistics import Estimate
from desim.studies.trials import Records, Trial, curves_by_run, trial
from desim.studies.verdicts import Finding, gain_percent, judge, percent, saving_percent

POLICIES = "ucb", "bucb1", "bucb2"
OMA = "OMA"
NOMA = "NOMA"
NOMA_PA = "NOMA PA"
SCHEMES = OMA, NOMA, NOMA_PA
ACCESS = {OMA: "fdma", NOMA: "noma_equal", NOMA_PA: "noma_pa"}
SWEEPS = {"power_dbm": (10, 20, 30, 40), "clusters": (5, 10, 15, 20, 25)}
SIC_RESIDUALS = 0.0, 0.01, 0.03, 0.1, 0.3
LEADS = tuple(itertools.product(("noma_pa", "noma_equal"), ("fdma", "tdma")))
ABSTRACT_POLICY = "bucb1"  # the paper's section 1.3 credits the abstract's figures to BUCB1-NOMA
CONVERGED_VISITS = 200


class PaperTable(NamedTuple):
    """Survivors served as printed, in the order of `POLICIES`. The second scheme is the better."""

    number: int
    where: str
    visits: int | None  # None: at the mission's end
    served: dict[str, tuple[float, float, float]]

    def printed(self, scheme: str, policy: str) -> float:
        """One cell of the table."""
        return self.served[scheme][POLICIES.index(policy)]


TABLES = (
    PaperTable(3, "by visit 200", 200, {OMA: (5, 11, 9), NOMA: (18, 23, 21)}),
    PaperTable(4, "at 40 dBm", None, {OMA: (69.7, 105.5, 93.46), NOMA: (118.5, 203.6, 163.3)}),
    PaperTable(5, "at 25 clusters", None, {OMA: (17.43, 19, 18.07), NOMA: (20.62, 24.24, 22.41)}),
    PaperTable(6, "at 25 clusters", None, {NOMA: (3, 10, 6.5), NOMA_PA: (13, 18, 16.5)}),
    PaperTable(7, "by visit 100", 100, {NOMA: (17.53, 22.3, 20.22), NOMA_PA: (26.1, 36.25, 30.45)}),
    PaperTable(8, "at 40 dBm", None, {NOMA: (118.55, 203.6, 163.37), NOMA_PA: (205.6, 392, 304)}),
)


class Reading(NamedTuple):
    """One way to fill the paper's gaps."""

    oma: str = ACCESS[OMA]
    noma: str = ACCESS[NOMA]  # where it is set against OMA
    settings: Mapping[str, Any] = {}

    def access(self, scheme: str, against_oma: bool = True) -> str:
        """The `access` setting that stands for one of the paper's schemes."""
        ours = {OMA: self.oma, NOMA: self.noma} if against_oma else {}
        return (ACCESS | ours)[scheme]


DEFAULTS = Reading()
READINGS = {
    "defaults": DEFAULTS,
    "OMA is tdma": Reading(oma="tdma"),
    "NOMA is noma_pa": Reading(noma="noma_pa"),
    "noma_pa against tdma": Reading(oma="tdma", noma="noma_pa"),
    "battery_j=1000 (as printed)": Reading(settings={"battery_j": 1000}),
    "battery_j=30000": Reading(settings={"battery_j": 30_000}),
    "battery_j=300000": Reading(settings={"battery_j": 300_000}),
}


@dataclass
class MissionPaper:
    """Lists the `trials` that the paper needs, and judges its claims from their `records`."""

    runs: int
    records: Mapping[Trial, Records] = field(default_factory=dict)

    def trials(self) -> Iterator[Trial]:
        """All the cases that the claims and the figures need."""
        for scheme in SCHEMES:
            for reading in READINGS.values():
                yield self._trial(reading.access(scheme), **reading.settings)
            for name, values in SWEEPS.items():
                yield from (self._trial(ACCESS[scheme], **{name: value}) for value in values)
        for scheme, residual in itertools.product((NOMA, NOMA_PA), SIC_RESIDUALS):
            yield self._trial(ACCESS[scheme], sic_residual=residual)

    def flown(self, access: str, **settings: Any) -> Records:
        """Each policy's record with this access scheme and these settings."""
        return self.records[self._trial(access, **settings)]

    def findings(self) -> dict[str, list[Finding]]:
        """By reading; the defaults come first."""
        return {
            name: [
                *self._abstract(reading),
                *(finding for table in TABLES for finding in self._table(table, reading)),
            ]
            for name, reading in READINGS.items()
        }

    def lead(self, noma: str, oma: str, sic_residual: float) -> Estimate:
        """How many more are served with NOMA than with OMA, in per cent."""
        ours = self.flown(noma, sic_residual=sic_residual)
        theirs = self.flown(oma)
        return gain_percent(served(ours[ABSTRACT_POLICY]), served(theirs[ABSTRACT_POLICY]))

    def _abstract(self, reading: Reading) -> Iterator[Finding]:
        noma = self.flown(reading.noma, **reading.settings)[ABSTRACT_POLICY]
        oma = self.flown(reading.oma, **reading.settings)[ABSTRACT_POLICY]
        gain = gain_percent(served(noma), served(oma))
        yield judge("Abstract", "NOMA serves more than OMA", 60, gain)

        needed = visits_to_serve(noma, served(oma, CONVERGED_VISITS))
        short = np.count_nonzero(needed > noma.metrics["visits"])
        note = f"an upper bound, as NOMA never catches up in {short} runs" if short else ""
        speed = gain_percent(np.full(self.runs, CONVERGED_VISITS), needed)
        too_short = _too_short([noma, oma], CONVERGED_VISITS)
        yield judge("Abstract", "NOMA converges faster than OMA", 80, speed, note, too_short)

        saving = saving_percent(
            noma.metrics["joules_per_request"], oma.metrics["joules_per_request"]
        )
        yield judge("Abstract", "NOMA uses less energy per request than OMA", None, saving)

    def _table(self, table: PaperTable, reading: Reading) -> Iterator[Finding]:
        source = f"Table {table.number}, {table.where}"
        worse, better = table.served
        records = {
            (scheme, policy): record
            for scheme in table.served
            for policy, record in self.flown(
                reading.access(scheme, worse == OMA), **reading.settings
            ).items()
        }
        too_short = _too_short(list(records.values()), table.visits or 0)

        def gains(ahead: tuple[str, str], behind: tuple[str, str]) -> tuple[float, Estimate]:
            """The paper's gain and ours, of one scheme and policy over another."""
            printed = 100 * (table.printed(*ahead) / table.printed(*behind) - 1)
            more = served(records[ahead], table.visits)
            fewer = served(records[behind], table.visits)
            return printed, gain_percent(more, fewer)

        for policy in POLICIES:
            claim = f"{better} serves more than {worse}, with {policy}"
            yield judge(
                source, claim, *gains((better, policy), (worse, policy)), obstacle=too_short
            )

        no_choice = too_short or _never_chooses(list(records.values()))
        for ahead, behind in ("bucb1", "bucb2"), ("bucb2", "ucb"):
            claim = f"{ahead} serves more than {behind}, with both schemes"
            leads = {scheme: gains((scheme, ahead), (scheme, behind)) for scheme in table.served}
            paper = min(printed for printed, _ in leads.values())
            weaker = min((lead for _, lead in leads.values()), key=lambda lead: lead.ci_low)
            note = ", ".join(f"{s} {percent(lead.mean)}" for s, (_, lead) in leads.items())
            yield judge(source, claim, paper, weaker, note, no_choice)

    def _trial(self, access: str, **settings: Any) -> Trial:
        policies = (ABSTRACT_POLICY,) if settings.get("sic_residual") else POLICIES
        case = trial("survivor_mission", policies, self.runs, access=access, **settings)
        return replace(case, followed="served")


def served(record: Record, visits: int | None = None) -> Array:
    """In each run, by that visit or by the mission's end."""
    if visits is None:
        return record.metrics["served"]
    return np.array([curve[: visits + 1][-1] for curve in curves_by_run(record)])


def visits_to_serve(record: Record, goals: Array) -> Array:
    """In each run. One that ends short of its goal counts one visit more than it made."""
    curves = zip(curves_by_run(record), goals, strict=True)
    return np.array([curve.searchsorted(goal) for curve, goal in curves])


def _too_short(records: list[Record], visits: int) -> str:
    fewest = min(record.metrics["visits"].min() for record in records)
    return f"the battery can run out after visit {fewest}" if fewest < visits else ""


def _never_chooses(records: list[Record]) -> str:
    revisits = any((r.metrics["visits"] > r.metrics["clusters_visited"]).any() for r in records)
    return "" if revisits else "the battery runs out in the first pass, before any policy chooses"
