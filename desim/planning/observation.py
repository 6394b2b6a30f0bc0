"""What a mission's policy is told of its situation."""

from collections.abc import Sequence
from dataclasses import dataclass

from desim.core.units import Array, Point
from desim.flight.drones import Cost
from desim.flight.travel_costs import TravelCosts
from desim.planning.actions import FeasibleActions, VehicleState
from desim.planning.problem import PlanningProblem


@dataclass(frozen=True)
class Observation:
    """What a UAV knows of its own situation. It holds nothing of requests or channels."""

    problem: PlanningProblem
    drone: VehicleState
    offer: FeasibleActions
    number: int  # of the UAV that asks
    working: Sequence[int]  # the UAVs that have neither failed nor gone home
    tour: Sequence[int]  # this UAV's share of the first pass
    visited_s: Array  # when any UAV last arrived at, or set out for, each cluster; −∞ if never

    @property
    def flights(self) -> TravelCosts:
        """The cost of any trip, and the graph."""
        return self.problem.flights

    @property
    def position(self) -> Point:
        """The spot that the UAV is over."""
        return self.drone.point

    @property
    def heading_deg(self) -> float:
        """NaN if the next leg needs no turn."""
        return self.drone.heading_deg

    @property
    def via(self) -> Point:
        """The sortie ends with a flight here, and then `flights.landing(via)`."""
        return self.offer.via

    @property
    def budget(self) -> Cost:
        """What is left until the deadline and the reserve. Any climb is already paid."""
        return self.drone.budget

    @property
    def longest_visit(self) -> Cost:
        """A cluster is on offer only if this much would still fit."""
        return self.problem.longest_visit

    @property
    def usual_visit(self) -> Cost:
        """Hovering, without the transmitter's energy."""
        return self.problem.usual_visit

    @property
    def patience_s(self) -> float:
        """How long requests wait; 0 if they do not."""
        return self.problem.patience_s
