"""Element sets as CelesTrak and Space-Track publish them."""

from collections import Counter
from itertools import islice
from textwrap import shorten

from sgp4.api import SGP4_ERRORS

from desim.core.errors import InputError
from desim.core.names import unique
from desim.formats.omm import omm_sets
from desim.formats.tables.files import FilePath, read_text, within
from desim.formats.tables.table import check_length
from desim.formats.tle import ElementSet, is_tle, tle_sets
from desim.models.orbits import MAX_SATELLITES, Constellation

_DECAYED = 6  # among SGP4's errors


def read_orbits(path: FilePath) -> Constellation:
    """Read a file of TLE or OMM. Sets that SGP4 cannot use are left out, and named in `notes`."""
    with within(path):
        text = read_text(path, None, "save it as plain text in UTF-8")
        found = tle_sets(text) if is_tle(text) else omm_sets(path, text)
        sets = list(islice(found, MAX_SATELLITES + 1))
        check_length(sets, MAX_SATELLITES)
        if not sets:
            raise InputError("no element sets in the file")
        usable = [one for one in sets if not _obstacle(one)]
        left_out = [f"{one.name} ({_obstacle(one)})" for one in sets if _obstacle(one)]
        listing = shorten(", ".join(left_out), 400)
        if not usable:
            raise InputError(
                f"no element set can be used: {listing}; "
                "download sets for SGP4, of satellites that are in orbit"
            )
    notes = _repeats(usable)
    if left_out:
        notes.append(f"{len(left_out):,} of {len(sets):,} element sets left out: {listing}")
    names = unique(one.name for one in usable)
    satrecs = tuple(one.satrec for one in usable)
    return Constellation(tuple(names), satrecs, notes=tuple(notes))


def _obstacle(element_set: ElementSet) -> str:
    """Why SGP4 cannot use the set, or nothing if it can."""
    if element_set.satrec is None:
        return element_set.obstacle
    error = element_set.satrec.error
    return "decayed" if error == _DECAYED else str(SGP4_ERRORS.get(error, ""))


def _repeats(sets: list[ElementSet]) -> list[str]:
    counts = Counter(one.catalogue for one in sets if one.catalogue)
    repeated = shorten(", ".join(number for number, count in counts.items() if count > 1), 200)
    note = f"each element set counts as a satellite, though catalogue numbers repeat: {repeated}"
    return [note] if repeated else []
