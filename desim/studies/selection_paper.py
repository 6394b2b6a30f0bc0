"""The node-selection paper: its experiments, and its claims under each reading."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from desim.core.streams import stream
from desim.core.units import Array
from desim.models.policies.base import ALL, Outcome, Policy, View
from desim.network.policies import selection_policies
from desim.studies.trials import Records, Trial, trial
from desim.studies.verdicts import (
    Finding,
    doubling_slope,
    gain_percent,
    judge,
    judge_growth,
    saving_percent,
)

CLAIMED_GAINS = {"epsilon_greedy": 7.63, "ucb": 11.96, "thompson": 3.13}  # of DVS, in per cent
DVS_FORMS = "dvs", "dvs_std"
POLICIES = *CLAIMED_GAINS, *DVS_FORMS, "oracle"
EARLY_SLOTS = 100
WINDOW = 7_200, 14_400  # slots: whole laps of the walk, the 11th to the 20th
EARLY_WINDOW = 900, 1_800
PULLS = np.union1d(np.geomspace(10, WINDOW[1], 80).round().astype(int), EARLY_WINDOW + WINDOW)
ARM_MEANS = np.arange(1, 9) / 10

RULINGS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "reward_cap=20": {"reward_cap": 20},
    "reward_cap=100 (as printed)": {"reward_cap": 100},
    "carrier_ghz=10": {"carrier_ghz": 10},
    "carrier_ghz=20": {"carrier_ghz": 20},
}


@dataclass
class SelectionPaper:
    """Lists the `trials` that the paper needs, and judges its claims from their `records`."""

    runs: int
    seed: int
    records: Mapping[Trial, Records] = field(default_factory=dict)

    def trials(self) -> Iterator[Trial]:
        """All the cases that the claims and the figures need."""
        for rulings in RULINGS.values():
            yield from (self._long(slots, rulings) for slots in WINDOW)
            yield self._trial(**rulings)
            yield self._trial(slots=EARLY_SLOTS, **rulings)

    def scene(self, **settings: Any) -> Records:
        """Each policy's record in the paper's scene, with these settings."""
        return self.records[self._trial(**settings)]

    def long_scene(self) -> Records:
        """The records of the runs that are long enough to show how regret grows."""
        return self.records[self._long(WINDOW[1], {})]

    @cached_property
    def fixed_arms(self) -> dict[str, Array]:
        """The regret of each form of DVS after each of `PULLS`, by run."""
        policies = selection_policies()
        return {
            name: play_fixed_arms(policies[name], PULLS, self.runs, self.seed) for name in DVS_FORMS
        }

    def findings(self) -> dict[str, list[Finding]]:
        """By reading; the defaults come first."""
        return {
            reading if dvs == "dvs" else _with_deviation(reading): list(self._claims(dvs, rulings))
            for dvs in DVS_FORMS
            for reading, rulings in RULINGS.items()
        }

    def _claims(self, dvs: str, rulings: dict[str, Any]) -> Iterator[Finding]:
        whole = self.scene(**rulings)
        early = self.scene(slots=EARLY_SLOTS, **rulings)
        throughput = {name: record.metrics["throughput_bps_hz"] for name, record in whole.items()}
        for rival, claimed in CLAIMED_GAINS.items():
            gain = gain_percent(throughput[dvs], throughput[rival])
            yield judge("Abstract, fig. 6", f"DVS has more throughput than {rival}", claimed, gain)

        for source, claim, records in (
            ("Abstract, fig. 3", "DVS has less regret than all three", whole),
            ("Abstract, fig. 4", "DVS converges faster than all three", early),
        ):
            regret = {name: record.metrics["regret"] for name, record in records.items()}
            best = min(CLAIMED_GAINS, key=lambda rival: regret[rival].mean())
            saving = saving_percent(regret[dvs], regret[best])
            yield judge(source, claim, None, saving, f"regret saved against {best}")

        source = "Abstract, theorem 1"
        claim = "DVS's regret is sublinear"
        before = doubling_slope(*self.fixed_arms[dvs][np.isin(PULLS, EARLY_WINDOW)])
        slope = doubling_slope(*self.fixed_arms[dvs][np.isin(PULLS, WINDOW)])
        doubt = "" if slope.ci_high < before.ci_low else "the slope is not clearly falling"
        yield judge_growth(source, f"{claim} on fixed arms", slope, doubt)

        ends = [self.records[self._long(slots, rulings)] for slots in WINDOW]
        ours = [end[dvs].metrics["regret"] for end in ends]
        linear = [end["best_fixed"].metrics["regret"] for end in ends]
        is_slower = saving_percent(ours[1] - ours[0], linear[1] - linear[0]).ci_low > 0
        doubt = "" if is_slower else "grows no slower than best_fixed's, which is linear"
        yield judge_growth(source, f"{claim} in the moving scene", doubling_slope(*ours), doubt)

    def _trial(self, **settings: Any) -> Trial:
        return trial("node_selection", POLICIES, self.runs, **settings)

    def _long(self, slots: int, rulings: dict[str, Any]) -> Trial:
        policies = *DVS_FORMS, "best_fixed"
        return trial("node_selection", policies, self.runs, slots=slots, **rulings)


def play_fixed_arms(policy: Policy, pulls: Array, runs: int, seed: int) -> Array:
    """Each run's regret after these numbers of pulls, on Bernoulli arms that never change."""
    policy.reset(len(ARM_MEANS), runs, stream(seed, "fixed arms", "policy"))
    rng = stream(seed, "fixed arms", "rewards")
    each_run = np.arange(runs)
    regrets = []
    for count in pulls:
        while policy.steps < count:
            arms = policy.choose(View(ALL))
            policy.update(Outcome(arms, each_run, rng.random(runs) < ARM_MEANS[arms]))
        regrets.append((ARM_MEANS.max() - ARM_MEANS) @ policy.pulls)
    return np.array(regrets)


def _with_deviation(reading: str) -> str:
    return "dvs_std" if reading == "defaults" else f"dvs_std, {reading.partition(' ')[0]}"
