"""Scenarios as Gymnasium and PettingZoo environments, and trained agents as policies."""

from importlib.util import find_spec

import gymnasium

from desim.core.errors import InputError
from desim.gym.environments import ScenarioEnv
from desim.gym.learners import Trained

__all__ = ["ScenarioEnv", "Trained"]

gymnasium.register(
    "desim/NodeSelection-v0", "desim.gym:ScenarioEnv", kwargs={"scenario": "node_selection"}
)
gymnasium.register(
    "desim/SurvivorMission-v0", "desim.gym:ScenarioEnv", kwargs={"scenario": "survivor_mission"}
)


def __getattr__(name: str) -> type:
    """Load `ParallelScenarioEnv` on first use, so that all else works without PettingZoo."""
    if name != "ParallelScenarioEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not find_spec("pettingzoo"):
        raise InputError(
            "ParallelScenarioEnv needs PettingZoo, which has no build for Python 3.15; "
            'on Python 3.14, run: pip install ".[gym]"'
        )
    from desim.gym.parallel import ParallelScenarioEnv

    return ParallelScenarioEnv
