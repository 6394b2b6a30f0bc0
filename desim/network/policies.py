"""The built-in policies for picking a link, under their names."""

from desim.models.policies.base import Policy
from desim.models.policies.classic import (
    DVS,
    KLUCB,
    UCB,
    BestExpected,
    BestFixed,
    EpsilonGreedy,
    Random,
    SlidingUCB,
    Thompson,
)
from desim.models.policies.geo import Geo
from desim.models.policies.tracking import Tracker
from desim.network.cell_choice import A3, LoadAware, Strongest


def selection_policies(epsilon: float = 0.1, exploration: float = 2.0) -> dict[str, Policy]:
    """The node-selection paper's policies, and the oracles."""
    return {
        "epsilon_greedy": EpsilonGreedy(epsilon),
        "ucb": UCB(exploration=exploration),
        "thompson": Thompson(),
        "dvs": DVS(),
        "dvs_std": DVS(as_deviation=True),
        "oracle": BestExpected(),
        "best_fixed": BestFixed(),
        "random": Random(),
    }


def cell_policies(coverage_db: float = 0.0) -> dict[str, Policy]:
    """For users who measure the cells' signals."""
    return {"strongest": Strongest(), "a3": A3(), "load_aware": LoadAware(coverage_db)}


def tracking_policies() -> dict[str, Policy]:
    """Node selection in a world that changes."""
    return {"sliding_ucb": SlidingUCB(), "kl_ucb": KLUCB(), "tracker": Tracker(), "geo": Geo()}
