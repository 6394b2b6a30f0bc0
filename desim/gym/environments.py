"""A scenario as an environment for any number of agents, and as Gymnasium's for one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from desim.core.errors import InputError
from desim.core.units import Array
from desim.experiments.scenario import Scenario, load_scenario
from desim.gym.episode import Episode, Setup
from desim.gym.learners import AgentObservation, Info, Observe

_LARGEST = float(np.finfo(np.float32).max) / 2  # so that the width of a space is finite too


class MultiAgentEnv:
    """Episodes of a scenario, with the methods of PettingZoo's parallel interface."""

    metadata: ClassVar[dict[str, Any]] = {"name": "desim", "render_modes": []}

    def __init__(
        self,
        scenario: Scenario | str | Path,
        settings: Mapping[str, Any] | None = None,
        *,
        observe: Observe | None = None,
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:  # libraries that try a mode take a TypeError for a no
            raise TypeError("desim does not render; run the agent with desim.run for a report")
        self.render_mode = None
        loaded = load_scenario(scenario)
        self._setup = Setup(loaded, loaded.settings.parse(settings or {}), observe)
        loaded.sample(self._setup.settings)

        sample = Episode(self._setup, seed=0, run=0)
        sample.close()
        self.options = sample.options
        self.possible_agents = list(self.options)
        self.agents: list[str] = []
        self.action_spaces = {
            agent: spaces.Discrete(len(options)) for agent, options in self.options.items()
        }
        self.observation_spaces = {
            agent: _space_of(observation) for agent, observation in sample.turn.observations.items()
        }
        self._episode: Episode | None = None
        self._seed = int(np.random.default_rng().integers(2**63))
        self._next_run = 0

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """What an agent may observe."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The numbers of an agent's options."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, AgentObservation], dict[str, Info]]:
        """Episodes after `reset(seed=S)` are runs 0, 1, 2, ... of `desim run --seed S`."""
        self.close()
        if seed is not None:
            self._seed = int(seed)
            self._next_run = 0
        self._next_run += 1
        episode = Episode(self._setup, self._seed, self._next_run - 1)
        if _sizes(episode.options) != _sizes(self.options):
            raise InputError(
                "an environment needs the same agents and number of options in each run"
            )
        self._episode = episode
        self.options = episode.options
        self.agents = list(self.possible_agents)
        return episode.turn.observations, episode.turn.infos

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Act, and go on until it is some agent's turn again. All agents end together."""
        if self._episode is None or self._episode.turn.is_over:
            raise gymnasium.error.ResetNeeded("call reset() to start an episode")
        turn = self._episode.step(actions)
        terminations = dict.fromkeys(self.agents, turn.is_over)
        truncations = dict.fromkeys(self.agents, False)
        if turn.is_over:
            self.agents = []
        return turn.observations, turn.rewards, terminations, truncations, turn.infos

    def close(self) -> None:
        """End the episode."""
        if self._episode:
            self._episode.close()
        self._episode = None
        self.agents = []


class ScenarioEnv(gymnasium.Env[AgentObservation, np.int64]):
    """A scenario with one agent as a Gymnasium environment. An action is a number in `names`."""

    def __init__(
        self,
        scenario: Scenario | str | Path,
        settings: Mapping[str, Any] | None = None,
        *,
        observe: Observe | None = None,
        render_mode: None = None,
    ) -> None:
        self._env = MultiAgentEnv(scenario, settings, observe=observe, render_mode=render_mode)
        if len(self._env.possible_agents) > 1:
            raise InputError(
                f"the scenario has {len(self._env.possible_agents)} agents; set users=1 or uavs=1, "
                "or use desim.gym.ParallelScenarioEnv"
            )
        (self._agent,) = self._env.possible_agents
        self.observation_space = self._env.observation_space(self._agent)
        self.action_space = self._env.action_space(self._agent)
        self._mask: Array = np.zeros(len(self.names), np.int8)

    @property
    def names(self) -> list[str]:
        """The options, in the order of the actions."""
        return self._env.options[self._agent]

    def action_masks(self) -> Array:
        """Which actions are available now, under the name that `MaskablePPO` asks for."""
        return self._mask.astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[AgentObservation, Info]:
        """Episodes after `reset(seed=S)` are runs 0, 1, 2, ... of `desim run --seed S`."""
        super().reset(seed=seed)
        observations, infos = self._env.reset(seed)
        self._mask = infos[self._agent]["action_mask"]
        return observations[self._agent], infos[self._agent]

    def step(self, action: np.int64) -> tuple[AgentObservation, float, bool, bool, Info]:
        """Act, and go on to the next decision."""
        agent = self._agent
        observations, rewards, terminations, _, infos = self._env.step({agent: action})
        self._mask = infos[agent]["action_mask"]
        return observations[agent], rewards[agent], terminations[agent], False, infos[agent]

    def close(self) -> None:
        """End the episode."""
        self._env.close()


def _space_of(observation: AgentObservation) -> spaces.Space[Any]:
    if isinstance(observation, dict):
        return spaces.Dict({name: _space_of(part) for name, part in observation.items()})
    if observation.dtype == np.int8:
        return spaces.Box(0, 1, observation.shape, np.int8)
    return spaces.Box(-_LARGEST, _LARGEST, observation.shape, np.float32)


def _sizes(options: Mapping[str, list[str]]) -> dict[str, int]:
    return {agent: len(names) for agent, names in options.items()}
