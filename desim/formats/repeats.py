"""Site lists that report on the same sites again and again, as through a storm."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress
from textwrap import shorten

import numpy as np

from desim.core.errors import InputError
from desim.core.units import Array
from desim.formats.tables.positions import Positions
from desim.formats.tables.rows import Table
from desim.formats.tables.times import read_times_s, time_columns


def each_site_once(table: Table, positions: Positions, name_column: str | None) -> Positions:
    """Of the rows that share a name and a position, keep the latest, if their times tell."""
    rows = positions.rows
    names = [row.cell(name_column) for row in rows]
    sites = defaultdict(list)
    for index, site in enumerate(zip(names, positions.lat, positions.lon, strict=True)):
        sites[site].append(index)
    groups = [group for group in sites.values() if len(group) > 1]
    is_mostly_repeats = 2 * len(groups) > len(sites)
    if not is_mostly_repeats:  # without names, a few rows at one position are just neighbours
        groups = [group for group in groups if names[group[0]]]
    if not groups:
        return positions

    labels = [f"{names[group[0]] or rows[group[0]].place} ({len(group)} times)" for group in groups]
    listing = shorten(", ".join(labels), 200)
    times_s = _report_times_s(replace(table, rows=rows))
    is_kept = np.ones(len(rows), bool)
    if times_s is not None and all(len(set(times_s[group])) == len(group) for group in groups):
        for group in groups:
            is_kept[group] = times_s[group] == times_s[group].max()
        note = f"sites listed at several times count once, as last reported: {listing}"
    elif is_mostly_repeats:
        raise InputError(f"most sites are listed again: {listing}; keep one row for each site")
    else:
        note = f"each row counts as a site, though some repeat a name and position: {listing}"
    return positions._replace(
        rows=list(compress(rows, is_kept)),
        lat=positions.lat[is_kept],
        lon=positions.lon[is_kept],
        notes=[*positions.notes, note],
    )


def _report_times_s(table: Table) -> Array | None:
    """When each row was reported, if the table says so plainly."""
    try:
        return read_times_s(table.rows, time_columns(table, None), None)
    except InputError:
        return None
