"""The survivor mission: UAVs visit the clusters that their agents pick, and come home."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import networkx as nx
import simpy

from desim.core.errors import InputError, require
from desim.core.records import Record, Table
from desim.core.units import Array, Point
from desim.flight.drones import Cost, Drone, Multirotor
from desim.flight.graph import cluster_graph
from desim.flight.pilot import Pilot
from desim.flight.traffic import Traffic
from desim.flight.travel_costs import TravelCosts, flights
from desim.kernel.clock import Clock, Life, Owner, Process
from desim.messages.world import World
from desim.missions import metrics
from desim.missions.demand import Demand, WaitingDemand
from desim.missions.dispatcher import MOST_VISITS, Dispatcher, share_learning
from desim.missions.fleet import Fleet, Visit
from desim.missions.sortie import SortieLog, sortie_table, waypoint_table
from desim.missions.station import Station
from desim.missions.survivors import Radio, Residents, Survivors
from desim.missions.uav import MissionUAV
from desim.models.energy import Battery
from desim.models.radio.access import Access
from desim.network.nodes import User
from desim.planning.problem import CLEAN_MORNING, DayStart, PlanningProblem, shared

if TYPE_CHECKING:
    from desim.flight.airspace import Airspace

_PARTS = {"graph", "residents", "demand", "radio", "drone", "battery", "airspace", "flights"}
_NUMBERS = {"hover_s", "deadline_s", "base", "uavs", "revisit_s", "priority", "day_start"}


class Mission(World):
    """Clusters of survivors, and a fleet of like UAVs that serves them from one base.

    `graph` is any networkx graph whose nodes have a `name` and a `position`. The planner
    keeps each cluster within `revisit_s` of its last visit, and goes first to a higher `priority`.
    `day_start` has the mission begin in the middle of a day.
    """

    step = "visit"
    ends_itself = True

    def __init__(
        self,
        graph: nx.Graph[Any],
        *,
        residents: Residents,
        demand: Demand,
        radio: Radio,
        drone: Drone,
        battery: Battery,
        hover_s: float = 120.0,
        deadline_s: float = math.inf,
        base: Point = (0.0, 0.0),
        uavs: int = 1,
        uav_class: type[MissionUAV] = MissionUAV,
        airspace: Airspace | None = None,
        revisit_s: float = math.inf,
        priority: Sequence[float] = (),
        day_start: DayStart = CLEAN_MORNING,
    ) -> None:
        require("hover_s", hover_s, 1)
        require("uavs", uavs, 1, 1000)
        require("revisit_s", revisit_s, 1)
        super().__init__(duration_s=deadline_s)
        self.graph = cluster_graph(graph)
        self.residents = residents
        self.demand = demand
        self.radio = radio
        self.drone = drone
        self.battery = battery
        self.hover_s = hover_s
        self.deadline_s = deadline_s
        self.base = (float(base[0]), float(base[1]))
        self.airspace = airspace
        self.revisit_s = revisit_s
        self.priority = tuple(map(float, priority))
        if len(self.priority) not in (0, len(self.graph)) or any(map(math.isnan, self.priority)):
            raise InputError(f"priority needs a number for each of {len(self.graph)} clusters")
        self.day_start = _checked(day_start, len(self.graph), uavs)
        self.checks: list[Callable[[], None]] = []  # the scenario's own, made once it is built
        if airspace:
            airspace.check_base(self.base)
        self.flights = flights(self.graph, drone, self.base, 0.0, airspace)
        self.longest_visit, self.usual_visit = visit_costs(self.flights, self.radio, self.hover_s)
        names = ["uav"] if uavs == 1 else [f"uav{number + 1}" for number in range(uavs)]
        names = [drone.name for drone in self.day_start.drones] or names
        traffic = Traffic(uavs) if drone.lands and uavs > 1 else None
        self.pilots = {name: Pilot(number, traffic) for number, name in enumerate(names)}
        self.uavs = [self.add(uav_class(name, self)) for name in names]
        self.tables["places"] = self.graph.table
        self.headline = "served"
        self.key_metrics = list(metrics.KEY_METRICS)
        self.lower_is_better = list(metrics.LOWER_IS_BETTER)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__ and name in _PARTS | _NUMBERS:
            raise InputError(
                f"a mission's {name} cannot be assigned; change the setting, or give it to "
                "Mission(...)"
            )
        super().__setattr__(name, value)

    @property
    def access(self) -> Access:
        """How survivors share the link. Assign a scheme of your own in `build` to use it."""
        return self.radio.access

    @access.setter
    def access(self, access: Access) -> None:
        self.refuse_during_run("access cannot be assigned during a run; assign it in build()")
        if not isinstance(access, Access):
            raise InputError(f"access must be an object such as desim.Tdma(), not {access!r}")
        vars(self)["radio"] = replace(self.radio, access=access)

    @property
    def uav_class(self) -> type[MissionUAV]:
        """The class of its UAVs. Assign your own in `build`, before the script refers to them."""
        return type(self.uavs[0])

    @uav_class.setter
    def uav_class(self, kind: type[MissionUAV]) -> None:
        self.refuse_during_run("uav_class cannot be assigned during a run; assign it in build()")
        if not (isinstance(kind, type) and issubclass(kind, MissionUAV)):
            raise InputError(f"uav_class must be a subclass of desim.MissionUAV, not {kind!r}")
        self.uavs[:] = [kind(uav.name, self) for uav in self.uavs]
        self.nodes.update({uav.name: uav for uav in self.uavs})

    @property
    def stations(self) -> list[Station]:
        """Where its UAVs can recharge."""
        return [node for node in self.nodes.values() if isinstance(node, Station)]

    @property
    def sorties(self) -> list[SortieLog]:
        """The log of every sortie so far, one UAV after the other."""
        return [sortie for uav in self.uavs for sortie in uav.sorties]

    def problem(self, load_w: float = 0.0) -> PlanningProblem:
        """What planners know of the mission, for UAVs that draw `load_w` besides."""
        loaded = flights(self.graph, self.drone, self.base, load_w, self.airspace)
        longest_visit, usual_visit = visit_costs(loaded, self.radio, self.hover_s)
        pads = self.fleet.stations if "fleet" in vars(self) else [s.pad for s in self.stations]
        problem = PlanningProblem(
            flights=loaded,
            usable_j=self.battery.usable_j,
            initial_j=self.battery.initial_j - self.battery.reserve_j,
            longest_visit=longest_visit,
            usual_visit=usual_visit,
            deadline_s=self.deadline_s,
            revisit_s=self.revisit_s,
            patience_s=self.demand.patience_s,
            drones=len(self.uavs),
            pads=tuple(pads),
            people=tuple(self.residents.counts),
            priority=self.priority,
            start=self.day_start._replace(clock_s=None, unlocated=()),  # neither changes a plan
        )
        return shared(problem)

    def reachable(self) -> Array:
        """Which clusters a UAV can visit from the base or a station, and still get home from."""
        return self.problem().reachable

    def tour(self, in_range: bool) -> list[int]:
        """The first pass's order, over all clusters or over the reachable ones."""
        usable_j = self.battery.usable_j if in_range else math.inf
        joules = self.problem().lone_visits(self.base, self.base).joules
        return self.graph.tour(self.base, ((joules < math.inf) & (joules <= usable_j)).nonzero()[0])

    def surge(self, cluster: int | str, factor: float, for_s: float = math.inf) -> None:
        """For a timed script: multiply a cluster's demand, from now on or `for_s`.

        A factor of 0 closes the cluster: nobody there asks, and no UAV sets out for it.
        """
        self._require_run()
        number = self._check_surge(self.now, cluster, factor, for_s)
        self.script.log("", "surge", f"{self.graph.names[number]}, factor={factor:g}", factor)
        if factor:
            self.demand.surge(number, factor, self.now, self.now + for_s)
        else:
            self.demand.withdraw(number, self.now - self.demand.patience_s, self.now + for_s)
            self.fleet.close(number, for_s)

    def change_wind(self, speed_m_s: float, from_deg: float | None = None) -> None:
        """For a timed script: a new steady wind, in which every drone plans again."""
        self._require_run()
        if not isinstance(self.drone, Multirotor):
            raise InputError("only a desim.Multirotor feels the wind")
        from_deg = self.drone.wind_from_deg if from_deg is None else from_deg
        drone = replace(self.drone, wind_m_s=speed_m_s, wind_from_deg=from_deg)
        self.script.log("", "wind", f"{speed_m_s:g} m/s from {from_deg:g}°", speed_m_s)
        if drone == self.drone:
            return
        vars(self)["drone"] = drone
        vars(self)["flights"] = flights(self.graph, drone, self.base, 0.0, self.airspace)
        self.longest_visit, self.usual_visit = visit_costs(self.flights, self.radio, self.hover_s)
        for uav in self.uavs:
            uav.replan()

    # What an experiment calls.

    @property
    def runs_per_batch(self) -> int:
        return 5 if len(self.graph) <= 100 else 1

    @property
    def decisions(self) -> float:
        batteries = len(self.uavs) + sum(station.stops for station in self.stations)
        by_energy = batteries * self.battery.capacity_j / self.usual_visit.joules
        return float(min(by_energy, len(self.uavs) * self.deadline_s / self.hover_s))

    def check(self) -> None:
        super().check()
        if not self.policies:
            raise InputError("a mission needs a policy; call add_policies() in build()")
        if self.decisions > MOST_VISITS:
            raise InputError(
                f"a run could make more than {MOST_VISITS:,} visits; lower the battery or "
                "deadline_s, raise hover_s, or give each station a number of stops"
            )
        for node in self.nodes.values():
            if isinstance(node, User):
                raise InputError(f"a mission has no slots for the User {node.name!r}")
        self._check_demand()
        for check in self.checks:
            check()
        problem = self.problem()
        self.notes += [
            f"station {pad.name!r} is out of range, and is never used"
            for pad in problem.pads
            if pad.stops >= 1 and pad not in problem.usable_pads
        ]

    def start(self, clock: Clock, seed: int, run: int | None, traced_s: float) -> None:
        super().start(clock, seed, run, traced_s)
        self.demand.start(self._survivors(), self.deadline_s)
        for cluster, time_s in enumerate(self.day_start.last_visit_s):
            self.demand.withdraw(cluster, -math.inf, time_s)  # the last visit served those
        self.fleet = Fleet(self, self.problem, self.stations)
        self.visits = self.fleet.visits
        self.last_active_s = 0.0
        self._visit_counts = [0] * len(self.graph)
        self._on_duty = set(self.uavs)
        self._over = clock.event()
        for number, uav in enumerate(self.uavs):
            uav.dispatcher = Dispatcher(uav, number, self.fleet, self.decisions)
        share_learning([uav.dispatcher for uav in self.uavs])

    @property
    def end(self) -> simpy.Event:
        return self._over

    def finish(self) -> None:
        super().finish()
        for uav in self.uavs:
            uav.dispatcher.review()

    def measure(self, worlds: Sequence[Self], policy: str) -> Record:
        record = metrics.record_of(self)
        self.demand.stop()
        return record

    def choices(self, run: int, policy: str) -> list[Table]:
        agents = [agent for agents in self.agents.values() for agent in agents]
        others = [agent.choices() for agent in agents if not isinstance(agent, Dispatcher)]
        return [metrics.choice_table(self), *others]

    def more_tables(self, run: int, policy: str) -> dict[str, Callable[[], Table]]:
        tables = super().more_tables(run, policy)
        if self.stations or self.drone.lands:
            capacity_j = self.battery.capacity_j
            tables["sorties"] = partial(sortie_table, self.sorties, self.flights, capacity_j)
        if self.drone.lands:
            tables["waypoints"] = partial(waypoint_table, self.sorties)
        return tables

    def track_with_ground(self, track: Array) -> Array:
        ground = self.airspace and self.airspace.ground
        return ground.beneath(track) if ground else track

    def summarise(self, sums: Table, runs: int) -> dict[str, Table]:
        places = {"place": self.graph.table["place"]}
        return {"service": places | metrics.service_table(sums, runs, self.day_start.clock_s)}

    # What its UAVs call.

    def arrive(self, uav: MissionUAV, cluster: int) -> Visit:
        """Begin a visit."""
        now_s = self.env.now
        count = self._visit_counts[cluster]
        survivors = self.demand.survivors
        survivors.now_s = now_s
        try:
            if uav.band is not None:
                survivors.listen(cluster, count, uav)
            service = self.demand.visit(cluster, count, now_s, uav.extra_loss_db)
        except Exception as error:
            raise self.env.blame(error, f"the link of {uav.name!r}", self.access.rates) from error
        previous_s = self.fleet.visited_s.item(cluster)
        visit = Visit(uav.name, now_s, cluster, service, previous_s, service.requests)
        if uav.band is not None:
            survivors.transmit(uav, service.seconds)
        self._visit_counts[cluster] = count + 1
        self.fleet.visited_s[cluster] = now_s
        self.visits.append(visit)
        uav.dispatcher.visit = visit
        return visit

    def cut_short(self, visit: Visit) -> None:
        """Break off a visit. The requests whose messages are not through yet wait on."""
        stayed_s = self.now - visit.time_s
        if stayed_s < visit.service.seconds:  # so the cluster still needs its visit
            visit.is_through = False
            self.fleet.visited_s[visit.cluster] = visit.previous_s
        if (uav := self[visit.uav]).band is not None:
            self.demand.survivors.transmit(uav, 0)
        visit.service = self.demand.cut_short(visit.cluster, stayed_s)
        visit.served = min(visit.served, visit.service.requests)

    def landed(self, uav: MissionUAV) -> None:
        """Called when a UAV has landed on a pad."""

    def await_repair(self, uav: MissionUAV) -> None:
        """Wait for a UAV that has failed, for as long as it may be repaired."""

        def wait() -> Life:
            failed_s = self.now
            repair = self.env.process(iter(uav.becomes_available()))
            yield repair | self.fleet.end_of_repairs()
            if uav.down:
                self.stand_down(uav, failed_s)

        self.fleet.set_working(uav.dispatcher.number, False)
        Process(self.env, wait, Owner("the mission"))

    def stand_down(self, uav: MissionUAV, since_s: float | None = None) -> None:
        """Count a UAV out for good. The mission ends with the last."""
        self.fleet.set_working(uav.dispatcher.number, False)
        if uav in self._on_duty:
            self._on_duty.remove(uav)
            self.last_active_s = max(self.last_active_s, self.now if since_s is None else since_s)
            if not self._on_duty:
                self._over.succeed()

    def _require_run(self) -> None:
        if "env" not in vars(self):
            raise InputError("nothing runs yet; hand the action to at() without its parentheses")

    def _survivors(self) -> Survivors:
        """The run's residents. All policies share their links, unless those depend on the time."""
        if "survivors" not in self.memo or not self.radio.channel.is_timeless:
            key = self.seed, self.run or 0
            parts = self.graph, self.residents, self.radio, self.drone.altitude_m
            self.memo["survivors"] = Survivors(*parts, key)
        survivors: Survivors = self.memo["survivors"]
        return survivors

    def _check_requests(self, people: float, seconds: float) -> None:
        self.demand.check_size(people, seconds)

    def _check_demand(self) -> None:
        counts = self.residents.counts
        if len(counts) not in (0, len(self.graph)):
            raise InputError(f"residents has {len(counts)} counts for {len(self.graph)} clusters")
        if isinstance(self.demand, WaitingDemand) and self.deadline_s == math.inf:
            raise InputError("a mission with waiting demand needs a deadline_s")
        people = sum(counts) if len(counts) else self.residents.most * len(self.graph)
        require("the number of people", people, 0, 20_000_000)
        self._check_requests(people, self.deadline_s + self.demand.patience_s)
        for time_s, cue in self.script.timed:
            if cue.action == self.surge:
                try:
                    self._check_surge(time_s, *cue.args, **cue.kwargs)
                except TypeError:
                    raise InputError(f"'{cue}': surge takes a cluster, factor and for_s") from None

    def _check_surge(
        self, time_s: float, cluster: int | str, factor: float, for_s: float = math.inf
    ) -> int:
        if factor != 0:
            require("factor, unless it is 0,", factor, 1, 1e6)
        require("for_s", for_s, 0)
        number = self.graph.find(cluster)
        counts = self.residents.counts
        people = counts[number] if len(counts) else self.residents.most
        self.demand.check_surge(people, factor or 1, max(0.0, min(for_s, self.deadline_s - time_s)))
        return number


def _checked(start: DayStart, clusters: int, uavs: int) -> DayStart:
    """The same with tuples in it, so that it can be a key of the plans that are kept."""
    last_visit_s = tuple(map(float, start.last_visit_s))
    if len(last_visit_s) not in (0, clusters) or not all(time_s <= 0 for time_s in last_visit_s):
        raise InputError(f"last_visit_s needs a time of 0 or less for each of {clusters} clusters")
    if len(start.drones) not in (0, uavs):
        raise InputError(f"day_start has {len(start.drones)} drones, so uavs must be that too")
    for drone in start.drones:
        require("ready_s", drone.ready_s, 0)
        require("charge_share", drone.charge_share, 0, 1)
    return start._replace(last_visit_s=last_visit_s, drones=tuple(start.drones))


def visit_costs(flights: TravelCosts, radio: Radio, hover_s: float) -> tuple[Cost, Cost]:
    """The longest that a visit can be, and the usual one: hovering without the transmitter."""
    hover = flights.hover(max(hover_s, radio.longest_s))
    transmit_j = radio.power_w * radio.longest_s
    return Cost(hover.seconds, hover.joules + transmit_j), flights.hover(hover_s)
