"""Puts users' names into figures as plain text, in whichever installed fonts have the glyphs."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from matplotlib import font_manager, ft2font

SPARE_FONT = "DejaVu Sans"  # it comes with matplotlib, and covers most alphabets
_NOT_FOR_TEXT = "Last Resort", "LastResort", "cm", "STIX", "Emoji"


class Lettering(NamedTuple):
    """Names as they can be drawn, and the properties of the text to draw them with."""

    texts: list[str]
    properties: dict[str, Any]


def lettered(
    names: Iterable[str], stand_ins: Iterable[str] | None = None, most_ems: float = 18
) -> Lettering:
    """A name that no installed font can spell gives way to its stand-in, by default its number."""
    tidy = [_shortened(" ".join(str(name).split()), most_ems) for name in names]
    if stand_ins is None:
        stand_ins = [f"#{number}" for number in range(1, len(tidy) + 1)]
    usual = _family_of(font_manager.findfont(font_manager.FontProperties()))
    fonts = {character: _font_with(character, usual) for character in sorted(set("".join(tidy)))}
    texts = [
        name if all(fonts[character] for character in name) else stand_in
        for name, stand_in in zip(tidy, stand_ins, strict=True)
    ]
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if others := [font for font in dict.fromkeys(fonts.values()) if font not in (None, usual)]:
        properties["fontfamily"] = [usual, *others]
    return Lettering(texts, properties)


def plain(text: str, most_ems: float = 45) -> tuple[str, dict[str, Any]]:
    """One title or label, and its properties."""
    stand_in = text.encode("ascii", "replace").decode()
    (shown,), properties = lettered([text], [stand_in], most_ems)
    return shown, properties


def width_ems(text: str) -> float:
    """About how wide a text is, in units of its font's size."""
    return sum(1 if unicodedata.east_asian_width(letter) in "WF" else 0.5 for letter in text)


def _shortened(name: str, most_ems: float) -> str:
    """Both ends are kept, since like names often differ at the end."""
    if width_ems(name) <= most_ems:
        return name
    half = max(int(len(name) * most_ems / width_ems(name) / 2), 2)
    return f"{name[:half]}…{name[1 - half :]}"


@cache
def _family_of(path: str) -> str:
    return ft2font.FT2Font(path).family_name


@cache
def _font_with(character: str, usual: str) -> str | None:
    families = [usual, *_families()]
    return next((family for family in families if ord(character) in _characters(family)), None)


@cache
def _families() -> list[str]:
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400
        if not any(word in font.name for word in _NOT_FOR_TEXT)
    }

    def preference(name: str) -> tuple[bool, bool, bool, str]:
        return name != SPARE_FONT, "Sans" not in name, "JP" not in name, name

    return sorted(installed, key=preference)


@cache
def _characters(family: str) -> frozenset[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    try:
        return frozenset(ft2font.FT2Font(path).get_charmap())
    except OSError, RuntimeError:  # a font that FreeType cannot read spells nothing
        return frozenset()
