"""The routers beside each other, on scenes and seeds that `LearningRouter` was not designed on."""

import sys

import numpy as np

import desim
from desim.scenarios import store_and_forward

ROUTERS = "learning", "epidemic", "spray_and_wait", "prophet"
SEED = 202
RUNS = 4


def walkers(settings, rng):
    """Random walkers in a square kilometre, with the scenario's radios and traffic."""
    parts = store_and_forward.radio(settings)
    nodes = [desim.Node(f"w{n}", mobility=desim.RandomWaypoint(rng), **parts) for n in range(30)]
    world = desim.World(nodes, duration_s=14_400)
    world.add_messages(
        store_and_forward.random_messages(settings, list(world.nodes), (), 14_400, rng)
    )
    world.add_policies(desim.routers())
    return world


WALKERS = desim.Scenario(store_and_forward.Settings, walkers)
VILLAGES = store_and_forward.scenario
SIX = {"villages": 6, "villagers": 5, "couriers": 3, "distance_m": 2000}
SCENES = {
    "Four villages": (VILLAGES, {}),
    "Six villages, three couriers": (VILLAGES, SIX),
    "Three villages, one ferry, no courier": (
        VILLAGES,
        {"villages": 3, "ferries": 1, "couriers": 0},
    ),
    "Random walkers": (WALKERS, {"range_m": 40}),
    "Walkers, room for 10 messages": (
        WALKERS,
        {"range_m": 40, "message_mbit": 1, "buffer_mbit": 10},
    ),
    "Walkers, 40 s a hop": (WALKERS, {"range_m": 40, "message_mbit": 4, "rate_mbps": 0.1}),
    "Six villages, room for 10 messages": (VILLAGES, SIX | {"message_mbit": 1, "buffer_mbit": 10}),
    "Six villages, 10 s a hop": (VILLAGES, SIX | {"message_mbit": 1, "rate_mbps": 0.1}),
    "Walkers, a life of 15 min": (WALKERS, {"range_m": 40, "life_s": 900}),
}


def cell(result, router):
    """The share delivered, and the transmissions for each delivery."""
    messages = result.messages.query("policy == @router")
    delivered = (messages["fate"] == "delivered").sum()
    each = result.values("transmissions", router).sum() / delivered
    return f"{100 * np.mean(result.values('delivered_share', router)):.1f} ({each:.0f})"


def main():
    print("| Scene |", " | ".join(f"`{name}`" for name in ROUTERS), "|")
    for name, (scenario, settings) in SCENES.items():
        if all(word in name for word in sys.argv[1:]):
            result = desim.run(
                scenario, settings, policies=ROUTERS, runs=RUNS, seed=SEED, trace="all"
            )
            print(
                f"| {name} |",
                " | ".join(cell(result, router) for router in ROUTERS),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
