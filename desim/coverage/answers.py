"""A day's coverage in words: who is left out first, and what to do next last."""

from collections.abc import Iterator

import pandas as pd

from desim.core.names import listed
from desim.core.units import Array
from desim.coverage.placement import Placement
from desim.coverage.region import Antenna, Region
from desim.experiments.results import ResultTables

_MOST_TIMES = 5


def answers(region: Region, placement: Placement, results: ResultTables) -> list[str]:
    """The sentences on top of the report. Of a sweep, they tell the first case."""
    if not results.has("service"):
        return ["No run was traced, so nothing says who had service; leave out --trace."]
    case = results.cases[0]
    service = results.trace(**case).table("service")
    service["is_reached"] = is_reached = region.reach(placement.spots)
    verdict, *sentences = _losses(region, service)
    if case:
        first = listed(f"{name}={value}" for name, value in case.items())
        verdict = f"With {first}, the case in coverage.tif: {verdict}"
    sentences += *_cells(region, placement, service), _assumed(region)
    people = region.sites.people
    if placement.spots:
        sentences.append(_repair(region, people, "people with the towers alone"))
    last = _repair(region, people * ~is_reached, "those whom no new cell reaches")
    return [verdict, *sentences, last.replace("To help", "Next, to help", 1)]


def _who(sites: pd.DataFrame) -> str:
    return f"{sites.people.sum():,} people at {listed(sites.nlargest(len(sites), 'people').place)}"


def _losses(region: Region, service: pd.DataFrame) -> Iterator[str]:
    is_left_out = service.dark_h.notna() & ~service.is_reached
    if is_left_out.any():
        yield f"{_who(service[is_left_out])} lose service, and no new cell reaches them."
    if (never := ~service.covered_before & ~service.is_reached).any():
        yield f"{_who(service[never])} had no service before, and get none."
    unplaced = pd.DataFrame(region.sites.left_out, columns=["place", "people", "reason"])
    if (is_open := unplaced.reason != "closed").any():
        yield f"{_who(unplaced[is_open])} have no coordinates, and may have no service."
    if service.dark_h.isna().all():
        yield f"Nobody loses service within {region.settings.duration_h:g} h."
    elif not is_left_out.any():
        yield "Everyone who loses service is in reach of a flying cell or a truck."
    had = service.people * service.covered_before
    yield (
        f"Before the disaster, {had.sum():,} of {service.people.sum():,} people had service. "
        f"They go without it for {had @ service.hours_lost:,.0f} person-hours in all."
    )
    times_h = service.dark_h.round(2)
    for number, (time_h, sites) in enumerate(service.groupby(times_h)):
        if number == _MOST_TIMES:
            yield f"Later, so do {_who(service[times_h >= time_h])}; service.csv has each hour."
            break
        if time_h:
            yield f"After {time_h:g} h, {_who(sites)} lose their last tower."
        else:
            yield f"{_who(sites)} have no tower now."


def _cells(region: Region, placement: Placement, service: pd.DataFrame) -> Iterator[str]:
    s = region.settings
    is_in_need = service.dark_h.notna() | ~service.covered_before
    for spot in placement.spots:
        where = f"at {spot.site}" if spot.site else "beneath it"
        if spot.hover_s:
            lat, lon = region.land.to_lat_lon(spot.x_m, spot.y_m)
            where = (
                f"{spot.height_m:.0f} m above {lat:.5f}, {lon:.5f}, with its crew {where} "
                f"({spot.hover_s // 60:.0f} min in place on each battery)"
            )
        helped = service[is_in_need & (spot.margins_db > 0)]
        yield f"Put {spot.name} {where}, for {_who(helped)}."
    if placement.spots:
        best = f"within {placement.gap:.2%} of the best" if placement.gap > 1e-6 else "the best"
        yield f"This is {best} choice among the {len(placement.tried)} spots that could help."
    if spare := s.uavs + s.trucks - len(placement.spots):
        yield f"For {spare} of the cells, no spot was found that would reach anyone more."
    if s.drones_per_cell == 1 and any(spot.hover_s for spot in placement.spots):
        yield (
            "A flying cell is off the air at each battery swap, "
            "unless a second drone takes turns with it (drones_per_cell=2)."
        )


def _assumed(region: Region) -> str:
    s = region.settings
    assumed = [*region.towers.assumed, f"{s.surroundings} surroundings"]
    if not region.airspace.elevation:
        assumed.insert(0, "level ground, though hills may cut off many more (set elevation)")
    return f"Assumed: {'; '.join(assumed)}; crews in place after {s.setup_h:g} h."


def _repair(region: Region, people: Array, whom: str) -> str:
    """The one tower whose power would save most of these people's hours, with those it feeds."""

    def gain_h(tower: Antenna) -> Array:
        fed = (mast for mast in region.masts if tower in mast.chain)
        return (region.served_until_h(fed, tower) - region.dark_h).clip(0)

    best = max(region.masts, key=lambda tower: people @ gain_h(tower))
    if not (saved_h := people @ gain_h(best)):
        return f"No single tower's repair or generator would help {whom}."
    return (
        f"To help {whom}, {'repair' if best.status == 'down' else 'take a generator to'} "
        f"{best.name} first: it saves {people @ (gain_h(best) > 0):,} people "
        f"{saved_h:,.0f} person-hours without service."
    )
