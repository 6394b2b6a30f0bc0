"""The settings that name a site list, and say how to read it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from desim.core.errors import InputError
from desim.core.settings import Settings, file_stamp, setting
from desim.formats.sites import SiteList, read_sites


class SiteSettings(Settings):
    """A column needs its setting only if it has none of the usual names."""

    sites: Path | None = setting(None, "a table or a map of the sites; none: a sample")
    name_column: str | None = setting(None, "the column of names, if it cannot be told")
    lat_column: str | None = setting(None, "the column of latitudes")
    lon_column: str | None = setting(None, "the column of longitudes")
    people_column: str | None = setting(None, "the column of head counts")
    people_per_site: int | None = setting(None, "for sites without a head count", 0, 5_000_000)
    priority_column: str | None = setting(None, "the column that says which sites come first")
    priority_order: str | None = setting(None, "that column's words, from first to last")
    status_column: str | None = setting(None, "the column that says open or closed")
    encoding: str | None = setting(None, "the file's encoding, if it is not UTF-8")
    crs: str | None = setting(None, "the system of projected coordinates, such as EPSG:6675")
    layer: str | None = setting(None, "the sheet, layer or KML folder that holds the sites")

    def read_sites(self, **more: Any) -> SiteList:
        """The list that `sites` names. `more` goes to `desim.read_sites`."""
        if self.sites is None:
            raise InputError("there is no site list to read; give one with sites=FILE")
        options = {name: getattr(self, name) for name in SiteSettings.model_fields}
        return _read(
            options.pop("sites"),
            file_stamp(self.sites),
            **{"last_visit_column": ""} | options | more,
        )


@lru_cache(8)  # every run builds its world anew
def _read(path: Path, _: object, **options: Any) -> SiteList:
    return read_sites(path, **options)
