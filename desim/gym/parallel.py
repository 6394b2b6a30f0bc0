"""PettingZoo's interface. It has a file of its own, since PettingZoo may not be installed."""

from pettingzoo import ParallelEnv

from desim.gym.environments import MultiAgentEnv


class ParallelScenarioEnv(MultiAgentEnv, ParallelEnv):  # type: ignore[misc]
    """A scenario as a PettingZoo environment. Its agents are those that play the compared policy.

    An action is the number of one of the agent's `options`. An agent whose turn it is not has an
    empty `action_mask`, and its action is ignored. `observe(observation, node)` makes an
    observation of your own from the usual one.
    """
