"""The settings that say how the day stands at its first take-off, and which drones fly."""

import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from desim.core.errors import InputError
from desim.core.records import Table
from desim.core.settings import file_stamp, setting
from desim.core.times_of_day import DAY_S, read_dates, read_time_s, split_time, time_of_day
from desim.experiments.scenario import Scenario
from desim.field.settings import FlightSettings
from desim.field.site_settings import SiteSettings
from desim.field.sizing import size_fleet
from desim.formats.fleet import FleetRow, read_fleet
from desim.formats.sites import SiteList
from desim.formats.tables.files import within
from desim.missions.settings import MissionSettings
from desim.planning.problem import DayStart, DroneStart


class DaySettings(SiteSettings, FlightSettings, MissionSettings):
    """The settings of a site list, of flight and of service, and those of the day so far."""

    first_takeoff: str = setting("08:00", "the clock time at which the plan begins")
    date: datetime.date | None = setting(None, "the plan's day, for times with dates; none: today")
    last_visit_column: str | None = setting(None, "the column of the sites' last visits")
    fleet: Path | None = setting(None, "a table of the drones' name, ready and charge_pct")
    uavs: Annotated[int, Field(ge=1, le=200)] | Literal["auto"] = setting(  # type: ignore[assignment]
        1, "UAVs in the fleet; auto: the smallest fleet that keeps revisit_s"
    )

    _fleet_sizes: Table | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_first_takeoff(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = dict(given)
        with within("first_takeoff"):
            time_s, day = split_time(str(given.get("first_takeoff", "08:00")))
            if day:
                dates = {str(one) for one in read_dates(day)}
                if {str(given.setdefault("date", min(dates)))} != dates:
                    raise InputError(f"{day!r} is not one sure day; leave it out, and set date")
        if "first_takeoff" in given:
            given["first_takeoff"] = time_of_day(time_s)
        return given

    @model_validator(mode="after")
    def _count_the_fleet(self) -> Self:
        if self.fleet:
            count = len(self._drones())
            if "uavs" in self.model_fields_set and self.uavs != count:
                raise InputError(f"fleet lists {count} drones; leave out uavs={self.uavs}")
            vars(self)["uavs"] = count
        if self.sites is None and (self.last_visit_column or self.status_column):
            raise InputError("last_visit_column and status_column need a list; set sites=FILE")
        return self

    @classmethod
    def valid_values(cls, name: str) -> str:
        if name == "uavs":
            return "a whole number from 1 to 200, or auto"
        return super().valid_values(name)

    def resolve(self, scenario: Scenario, seed: int, runs: int) -> Self:
        if self.uavs != "auto":
            return self
        fleet, sizes = size_fleet(scenario, self.model_dump(), seed, runs)
        sized = self.model_copy(update=fleet)
        sized._fleet_sizes = sizes
        return sized

    @property
    def fleet_sizes(self) -> Table | None:
        """What `uavs=auto` found, as a table."""
        return self._fleet_sizes

    def read_sites(self, **more: Any) -> SiteList:
        return super().read_sites(last_visit_column=self.last_visit_column, date=self.date, **more)

    def make_day_start(self, sites: SiteList) -> DayStart:
        """The last visits and the drones, with their times counted from the first take-off."""
        now_s = read_time_s(self.first_takeoff)
        last_visit_s = [] if sites.last_visit_s is None else (sites.last_visit_s - now_s).tolist()
        for name, time_s in zip(sites.names, last_visit_s, strict=False):
            if time_s >= 60:  # `first_takeoff` is rounded down to the minute
                raise InputError(
                    f"the last visit to {name}, at {time_of_day(now_s + time_s)}, is after "
                    f"first_takeoff={self.first_takeoff}; set first_takeoff to the time now, or "
                    "write the visit with its date or as in 'yesterday 15:20'"
                )
        drones = []
        for name, ready_s, charge_share in self._drones():
            wait_s = 0.0 if ready_s is None else ready_s - now_s
            if -DAY_S < wait_s < min(0, self.deadline_s - DAY_S):
                ready = time_of_day(now_s + wait_s)
                raise InputError(
                    f"{name} is ready at {ready}, which could be today or tomorrow; "
                    f"write 'now' or '{ready} tomorrow'"
                )
            drones.append(DroneStart(name, max(0.0, wait_s), charge_share))
        unlocated = [site.people for site in sites.left_out if site.reason != "closed"]
        return DayStart(
            now_s, tuple(min(time_s, 0) for time_s in last_visit_s), tuple(drones), tuple(unlocated)
        )

    def _drones(self) -> list[FleetRow]:
        if not self.fleet:
            return []
        return _read(self.fleet, file_stamp(self.fleet), date=self.date, encoding=self.encoding)


@lru_cache(8)  # every run builds its mission anew
def _read(path: Path, _: object, **options: Any) -> list[FleetRow]:
    return read_fleet(path, **options)
