"""Which column of a table holds what, by its HXL tag or its heading."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from desim.core.errors import InputError
from desim.formats.tables.files import clean
from desim.formats.tables.rows import Table
from desim.formats.tables.table import Known, is_tag


class Fit(IntEnum):
    """How surely a column plays a role."""

    NONE = 0
    VAGUE = 1
    USUAL = 2
    TAGGED = 3


def words(heading: str) -> frozenset[str]:
    """The words of a heading, without case, accents or numbers."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200])
    letters = unicodedata.normalize("NFKD", spaced.casefold())
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return frozenset(re.findall(r"[^\W\d_]+|%", bare))


@dataclass(frozen=True)
class Role:
    """A heading fits if it has a word of `usual` or `vague`, and its other words are `harmless`."""

    setting: str  # names the column when it cannot be told
    holds: str
    usual: str
    vague: str
    harmless: str
    tag: str = ""  # a pattern for the HXL tags of this role
    neutral_tag: str = ""  # those that leave it to the heading; any other rules the column out

    @cached_property
    def _vocabulary(self) -> list[frozenset[str]]:
        lists = self.usual, self.vague, f"{self.usual} {self.vague} {self.harmless} {_FILLERS}"
        return [frozenset().union(*map(words, text.split())) for text in lists]

    def fit(self, heading: str, tag: str = "") -> Fit:
        """How well a column fits. Its tag outranks its heading."""
        if tag := tag.replace(" ", "").lower():
            if re.fullmatch(self.tag, tag):
                return Fit.TAGGED
            if tag != heading.lower() and not re.fullmatch(self.neutral_tag, tag):
                return Fit.NONE
        usual, vague, allowed = self._vocabulary
        found = words(heading)
        if found <= allowed and found & usual:
            return Fit.USUAL
        if found <= allowed and found & vague:
            return Fit.VAGUE
        return Fit.NONE

    def fits(self, table: Table) -> dict[str, Fit]:
        """The columns that fit at all, and how well."""
        fits = {column: self.fit(column, table.tags.get(column, "")) for column in table.columns}
        return {column: fit for column, fit in fits.items() if fit}

    def ranked(self, table: Table) -> list[str]:
        """The columns that fit at all, with the likeliest first."""
        fits = self.fits(table)
        return sorted(fits, key=fits.__getitem__, reverse=True)

    def find(self, table: Table, chosen: str | None) -> str | None:
        """The `chosen` column, or else the one that fits best, if any does."""
        if chosen is not None:
            return named_column(table, self.setting, chosen)
        fits = self.fits(table)
        best = max(fits.values(), default=Fit.NONE)
        matches = [column for column, fit in fits.items() if fit == best]
        if len(matches) > 1:
            raise InputError(
                f"{' or '.join(map(repr, matches[:5]))} could hold the {self.holds}; "
                f"choose with {self.setting}; {table.listed()}"
            )
        return matches[0] if matches else None


def named_column(table: Table, setting: str, chosen: str) -> str:
    """The column that a setting names, in any letter case."""
    wanted = clean(chosen)
    if wanted in table.columns:
        return wanted
    for column in table.columns:
        if _plain(column) == _plain(wanted):
            return column
    raise InputError(f"{setting}={chosen!r} is not a column; {table.listed()}")


def recogniser(roles: list[Role], chosen: list[str | None]) -> Known:
    """Counts the roles and the chosen columns that a row has headings for, to find the header."""
    wanted = {_plain(clean(column)) for column in chosen if column}

    def plays(role: Role, cell: str) -> bool:
        return role.fit(cell, cell if is_tag(cell) else "") >= Fit.USUAL

    def known(cells: list[str]) -> int:
        played = sum(any(plays(role, cell) for cell in cells) for role in roles)
        return played + len(wanted.intersection(map(_plain, cells)))

    return known


def _plain(heading: str) -> str:
    return heading.casefold().replace("_", " ")  # GDAL writes KML's spaces as underscores


_FILLERS = "of the de del du des da do di der d"
_NAMES = (
    "name sitename placename nombre nom nome naam nama navn namn nazwa ad adı isim bezeichnung "
    "denominacion название назва όνομα שם اسم الاسم 名称 名前 施設名 施設名称 避難所名 避難所名称 "
    "名稱 이름 명칭 시설명"
)
_PLACES = (
    "site sites shelter facility place location camp centre center settlement village town "
    "market station school albergue refugio lugar sitio centro municipio localidad abri lieu "
    "commune abrigo local ort standort gemeinde comune"
)
_COORDINATES = (
    "deg degree degrees decimal dec dd dms gps geo wgs etrs jgd nad epsg utm m coord coords "
    f"coordinate coordinates coordenada point pos position grados {_PLACES}"
)
_ANY_COORDINATE = r"#geo(\+(?!lat|lon)\w+)*"

NAME = Role(
    "name_column",
    "names",
    usual=_NAMES,
    vague=f"title label {_PLACES}",
    harmless="actual official full evacuation",
    tag=r"#loc(\+(?!code|type|id)\w+)*",
    neutral_tag=r"#(?!contact|org)\w+(\+(?!code|type|id)\w+)*",
)
ZONE_NAME = Role(
    "",
    "names",
    usual=_NAMES,
    vague="title label identifier ident designator zone airspace",
    harmless="official full area txt",
)
LAT = Role(
    "lat_column",
    "latitudes",
    usual="lat latitude latitud latitudine breite breitengrad breedtegraad enlem lintang широта "
    "緯度 北緯 纬度 위도",
    vague="y ycoord northing y座標",
    harmless=f"n north {_COORDINATES}",
    tag=r"#geo(\+\w+)*\+lat(\+\w+)*",
    neutral_tag=_ANY_COORDINATE,
)
LON = Role(
    "lon_column",
    "longitudes",
    usual="lon lng long longitude longitud longitudine länge laenge längengrad laengengrad "
    "lengtegraad boylam bujur долгота довгота 経度 東経 经度 經度 경도",
    vague="x xcoord easting x座標",
    harmless=f"e east {_COORDINATES}",
    tag=r"#geo(\+\w+)*\+lon(\+\w+)*",
    neutral_tag=_ANY_COORDINATE,
)
PEOPLE = Role(
    "people_column",
    "head counts",
    usual="people persons population pop headcount evacuees survivors residents inhabitants "
    "occupants individuals idps personas población habitantes evacuados personnes habitants "
    "pessoas população persone abitanti popolazione personen einwohner bevölkerung inwoners nüfus "
    "penduduk pengungsi население населення 人数 人數 人口 避難者数 避難人数 인원 인구",
    vague="head",
    harmless="total number num no nr n count current estimated est affected displaced numero "
    "nombre anzahl jumlah muni 人",
    tag=r"#(population|affected|inneed)(\+(total|all|num|ind|individuals|idps|displaced))*",
)
TIME = Role(
    "time_column",
    "times",
    usual="time timestamp datetime date fecha hora heure zeit uhrzeit datum zeitstempel tiempo "
    "temps 時点 時刻 日時 日付 時間",
    vague="t ts epoch elapsed second seconds sec secs minute minutes hour hours updated reported",
    harmless="stamp utc gmt local unix gps iso s ms us µs ns msec millis milliseconds microseconds "
    "nanoseconds min mins h hr hrs and as at since start last report update measurement sample "
    "observation in",
    tag=r"#date(\+\w+)*",
)
