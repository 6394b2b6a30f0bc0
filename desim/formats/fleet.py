"""A table of drones, with when each is ready and how much charge it has."""

from datetime import date

from desim.core.errors import InputError, require
from desim.core.times_of_day import read_time_s
from desim.formats.tables.columns import Role, recogniser, words
from desim.formats.tables.files import FilePath, within
from desim.formats.tables.numbers import is_blank, number
from desim.formats.tables.rows import Row
from desim.formats.tables.table import read_table

type FleetRow = tuple[str, float | None, float]

MAX_DRONES = 200

_NAME = Role("the heading name", "names", "name", "drone uav aircraft id callsign", "")
_READY = Role("the heading ready", "times", "ready available", "", "at from time")
_CHARGE = Role("the heading charge_pct", "charges", "charge battery soc", "", "pct percent % level")


def read_fleet(
    path: FilePath, date: date | None = None, encoding: str | None = None
) -> list[FleetRow]:
    """Each drone's name, its time of readiness from midnight (None for at once), and its charge.

    The charge is a share of a full battery.
    """
    roles = [_NAME, _READY, _CHARGE]
    drones = {}
    with within(path):
        table = read_table(path, recogniser(roles, []), MAX_DRONES, encoding, None)
        name, ready, charge = (role.find(table, None) for role in roles)
        if not (name and ready and charge and table.rows):
            raise InputError(
                f"give each drone a row under name, ready and charge_pct; {table.listed()}"
            )
        for row in table.rows:
            with within(row.place):
                if not row.cell(name) or row.cell(name) in drones:
                    raise InputError("each drone needs a name of its own")
                is_ready = is_blank(row.cell(ready)) or words(row.cell(ready)) == {"now"}
                ready_s = None if is_ready else read_time_s(row.cell(ready), date)
                drones[row.cell(name)] = row.cell(name), ready_s, _charge_share(row, charge)
    return list(drones.values())


def _charge_share(row: Row, column: str) -> float:
    cell = row.cell(column)
    percent = number(cell.removesuffix("%").strip())
    if percent is None:
        raise InputError(f"{column} is {cell[:40]!r}; give a percentage, such as 100")
    # A spreadsheet keeps 80 % as 0.8, and 100 % as 1.
    if 0 < percent <= 1 and not cell.endswith("%"):
        raise InputError(
            f"{column}={cell} could mean {cell} % or {100 * percent:g} %; "
            "write a plain number from 0 to 100, in a cell that is not formatted as a percentage"
        )
    require(column, percent, 0, 100)
    return percent / 100
