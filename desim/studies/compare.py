"""`desim compare`: all policies on all scenarios, and the cases where desim's own lose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from desim.core.units import Array
from desim.experiments.csv_files import write_csv
from desim.experiments.statistics import Estimate, estimate, ratio
from desim.experiments.workers import Jobs
from desim.report.words import case_name, number
from desim.studies.trials import Records, command, simulate, study_folder, trial, write_page
from desim.studies.verdicts import gain_percent, percent

CASES: list[tuple[str, dict[str, Any], int]] = [  # scenario, settings and runs
    *(("node_selection", {"carrier_ghz": ghz}, 500) for ghz in (2, 5, 10, 20)),
    ("node_selection", {"handover_s": 0.5}, 500),
    ("node_selection", {"users": 20}, 40),
    ("node_selection", {"users": 100}, 10),
    ("outage", {}, 500),
    ("leo_access", {}, 100),
    ("measured_links", {}, 100),
    ("uav_cells", {}, 10),
    ("survivor_mission", {"demand": "instant"}, 40),
    ("survivor_mission", {"demand": "instant", "access": "fdma"}, 40),
    ("survivor_mission", {"demand": "waiting"}, 40),
    ("survivor_mission", {"demand": "waiting", "access": "fdma"}, 40),
    ("survivor_mission", {"demand": "waiting", "uavs": 3}, 20),
    ("field_mission", {}, 40),
    ("field_mission", {"uavs": 2}, 20),
    ("field_mission", {"patience_s": 3600}, 20),
    ("disaster_network", {}, 20),
]
OURS = "tracker", "geo", "planner"
FROM_PAPERS = "epsilon_greedy", "ucb", "thompson", "dvs", "dvs_std", "bucb1", "bucb2"
FAIRNESS = "sites_missed", "longest_gap_s"  # a mission can lose on these too; lower is better
FURTHER = "coverage", "handovers", "fairness", "mean_wait_all_s"


class Measure(NamedTuple):
    """One figure of a policy."""

    name: str
    versus: str  # the policy that it is set against, if any
    value: Estimate


@dataclass(frozen=True)
class Comparison:
    """All policies in one case."""

    scenario: str
    settings: dict[str, Any]
    records: Records
    headline: str
    oracles: Sequence[str] = ()  # policies that no device could run

    @property
    def name(self) -> str:
        """The scenario and its settings."""
        return f"{self.scenario}, {case_name(self.settings)}" if self.settings else self.scenario

    @property
    def ranking(self) -> list[str]:
        """All policies, best first."""
        return sorted(self.records, key=lambda policy: -self.score(policy).mean())

    @property
    def best_paper(self) -> str:
        """The policy from the papers that has the best mean."""
        return next(policy for policy in self.ranking if policy in FROM_PAPERS)

    @property
    def ours(self) -> list[str]:
        """desim's own policies in this case."""
        return [policy for policy in OURS if policy in self.records]

    def score(self, policy: str) -> Array:
        """The headline metric in each run."""
        return self.records[policy].metrics[self.headline]

    def gain(self, policy: str, versus: str) -> Estimate:
        """In per cent of the headline metric."""
        return gain_percent(self.score(policy), self.score(versus))

    def losses(self, policy: str) -> Iterator[Measure]:
        """Wherever a policy that a device could run is clearly ahead: by how much."""
        rivals = [rival for rival in self.ranking if rival not in self.oracles]
        for rival in rivals:
            if (gain := self.gain(policy, rival)).ci_high < 0:
                yield Measure("gain_percent", rival, gain)
        ours = self.records[policy].metrics
        for metric in filter(ours.__contains__, FAIRNESS):
            for rival in rivals:
                excess = estimate(ours[metric] - self.records[rival].metrics[metric])
                if excess.ci_low > 0:
                    yield Measure(metric, rival, excess)

    def metric_of(self, loss: Measure) -> str:
        """The metric on which a policy loses."""
        return self.headline if loss.name == "gain_percent" else loss.name

    def measures(self, policy: str) -> Iterator[Measure]:
        """The columns of the case's table."""
        metrics = self.records[policy].metrics
        for metric in filter(metrics.__contains__, (self.headline, *FAIRNESS)):
            yield Measure(metric, "", estimate(metrics[metric]))
        for rival in filter(self.records.__contains__, (self.best_paper, "patrol")):
            yield Measure("gain_percent", rival, self.gain(policy, rival))
        if "regret" in metrics:
            theirs = self.records[self.best_paper].metrics["regret"]
            yield Measure("regret", "", estimate(metrics["regret"]))
            yield Measure("regret_times_lower", self.best_paper, ratio(theirs, metrics["regret"]))
        for metric in filter(metrics.__contains__, FURTHER):
            yield Measure(metric, "", estimate(metrics[metric]))


def compare(out: str | Path, runs: int | None = None, seed: int = 0, jobs: Jobs = "auto") -> str:
    """Write `comparison.md` and `comparison.csv`, and return the outcome in brief."""
    with study_folder(out, "compare", ["comparison.md", "comparison.csv"], runs, seed) as folder:
        trials = [trial(name, ["all"], runs or usual, **given) for name, given, usual in CASES]
        records = simulate(trials, seed, jobs, folder.checkpoints)
        comparisons = []
        for (name, given, _), each in zip(CASES, trials, strict=True):
            experiment = each.experiment(seed)
            headline = experiment.cases[0].world.headline
            comparisons.append(Comparison(name, given, records[each], headline, experiment.oracles))
        write_csv(pd.DataFrame(_rows(comparisons)), folder.staging / "comparison.csv")
        command_line = command("compare", runs, seed)
        write_page(folder.staging / "comparison.md", cases=comparisons, command=command_line)
    return "\n".join(map(_in_brief, comparisons))


def _in_brief(comparison: Comparison) -> str:
    parts = []
    for policy in comparison.ours:
        part = f"{policy} {percent(comparison.gain(policy, comparison.best_paper).mean)}"
        metrics = comparison.records[policy].metrics
        for metric in filter(metrics.__contains__, FAIRNESS):
            part += f", {metric} {number(metrics[metric].mean())}"
        losses = [
            f"{loss.versus} on {comparison.metric_of(loss)}" for loss in comparison.losses(policy)
        ]
        parts.append(f"{part} (loses to {', '.join(losses)})" if losses else part)
    return f"{comparison.name}: against {comparison.best_paper}, {', '.join(parts)}"


def _rows(comparisons: list[Comparison]) -> Iterator[dict[str, Any]]:
    for comparison in comparisons:
        case = {"scenario": comparison.scenario, "settings": case_name(comparison.settings)}
        for policy in comparison.ranking:
            measures = list(comparison.measures(policy))
            for loss in comparison.losses(policy) if policy in OURS else ():
                name = f"clear_loss_{loss.name.removeprefix('gain_')}"
                measures.append(loss._replace(name=name))
            for name, versus, value in measures:
                yield case | {"policy": policy, "measure": name, "versus": versus} | value._asdict()
