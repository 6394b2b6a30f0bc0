"""Routing beside PONS on the same walkers and messages, and a day of a thousand nodes.

`python -m benchmarks.messages pons TRACKS MESSAGES`, or `python -m benchmarks.messages large`.
"""

import contextlib
import io
import math
import resource
import sys
import time
from functools import partial

import numpy as np

import desim
from benchmarks.medium import best_cpu_s
from desim.scenarios import store_and_forward

SETTINGS = {"range_m": 50, "rate_mbps": 2, "duration_s": 14_400}


def with_pons(router, tracks, log):
    """PONS moves its nodes and looks for neighbours once a second."""
    import pons

    numbers = {name: number for number, name in enumerate(tracks)}
    end_s = SETTINGS["duration_s"]
    routers = {
        "direct": partial(pons.routing.DirectDeliveryRouter),
        "epidemic": partial(pons.routing.EpidemicRouter),
        "spray_and_wait": partial(pons.routing.SprayAndWaitRouter, copies=8, binary=True),
    }
    times_s = np.arange(end_s + 1.0)
    places = [
        desim.Track(t.times_s, t.positions_m).track(times_s).T.tolist() for t in tracks.values()
    ]
    moves = [(float(s), n, *rows[s]) for s in range(end_s + 1) for n, rows in enumerate(places)]
    delivered = []

    def job():
        radio = pons.NetworkSettings("radio", range=50, bandwidth=250_000, delay=0)
        nodes = pons.generate_nodes(
            len(tracks), net=[radio], router=routers[router](scan_interval=1)
        )
        quiet = {"movement_logger": False, "peers_logger": False}
        simulation = pons.NetSim(end_s, nodes, (1000, 1000), moves, config=quiet)

        def traffic():
            for n, time_s in enumerate(log.times_s.tolist()):
                yield simulation.env.timeout(time_s - simulation.env.now)
                source, destination = numbers[log.sources[n]], numbers[log.destinations[n][0]]
                simulation.routing_stats["created"] += 1
                message = pons.Message(
                    f"m{n}", source, destination, 100, time_s, ttl=10**6, metadata={}
                )
                nodes[source].router.add(message)

        simulation.setup()
        simulation.env.process(traffic())
        with contextlib.redirect_stdout(io.StringIO()):
            simulation.run()
        delivered.append(simulation.routing_stats["delivered"])

    return best_cpu_s(job, rounds=1)[0], delivered[0]


def beside_pons(tracks_path, messages_path):
    """PONS's moves are made before its time starts, and our files are read before ours does."""
    tracks = desim.read_tracks(tracks_path)
    log = desim.read_messages(messages_path, list(tracks), mbit=0.0008)
    settings = SETTINGS | {"tracks": tracks_path, "messages": messages_path}
    for router in "direct", "epidemic", "spray_and_wait":
        job = partial(desim.run, "store_and_forward", settings, policies=router, runs=1, trace=[])
        ours = round(job().runs["delivered_share"][0] * len(log.times_s))
        (ours_s,) = best_cpu_s(job)
        theirs_s, theirs = with_pons(router, tracks, log)
        cells = f"{ours}, {ours_s:.2f} s | {theirs}, {theirs_s:.1f} s"
        print(f"| `{router}` | {cells} | {theirs_s / ours_s:.0f} |")


def crowd(settings, rng, nodes=1000, messages=100_000, duration_s=86_400):
    """Random walkers at 40 to the square kilometre, whose messages live for two hours."""
    side_m = 1000 * math.sqrt(nodes / 40)
    parts = store_and_forward.radio(settings)
    walks = (desim.RandomWaypoint(rng, (0, 0, side_m, side_m)) for _ in range(nodes))
    world = desim.World(
        [desim.Node(f"w{n}", mobility=walk, **parts) for n, walk in enumerate(walks)],
        duration_s=duration_s,
        router=desim.SprayAndWait(8),
    )
    traffic = settings.model_copy(update={"interval_s": duration_s / messages, "life_s": 7200})
    world.add_messages(
        store_and_forward.random_messages(traffic, list(world.nodes), (), duration_s, rng)
    )
    return world


def large():
    start = time.process_time()
    result = desim.run(desim.Scenario(store_and_forward.Settings, crowd), SETTINGS, runs=1)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{time.process_time() - start:.0f} s, {megabytes:.0f} MB, with the run's trace")
    print(result.runs.to_string())


if __name__ == "__main__":
    {"pons": beside_pons, "large": large}[sys.argv[1]](*sys.argv[2:])
