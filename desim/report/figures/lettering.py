"""Users' names in figures: plain text, in fonts that have the glyphs, and clear of each other."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, ft2font
from matplotlib.axes import Axes

from desim.core.units import Array, Point

SPARE_FONT = "DejaVu Sans"  # it comes with matplotlib, and covers most alphabets
_NOT_FOR_TEXT = "Last Resort", "LastResort", "cm", "STIX", "Emoji"
MOST_LABELS = 60
_SIZE_PT = 7
_GAP_PT = 4  # between a point and its name
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.3}


def lettered(
    names: Iterable[str], substitutes: Iterable[str] | None = None, most_ems: float = 18
) -> tuple[list[str], dict[str, Any]]:
    """The names as they can be drawn, and the text properties to draw them with.

    A name that no installed font can spell is replaced by its substitute, by default its number.
    """
    tidy = [_shortened(" ".join(str(name).split()), most_ems) for name in names]
    if substitutes is None:
        substitutes = [f"#{number}" for number in range(1, len(tidy) + 1)]
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).family_name
    fonts = {character: _font_with(character, usual) for character in sorted(set("".join(tidy)))}
    texts = [
        name if all(fonts[character] for character in name) else substitute
        for name, substitute in zip(tidy, substitutes, strict=True)
    ]
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if others := [font for font in dict.fromkeys(fonts.values()) if font not in (None, usual)]:
        properties["fontfamily"] = [usual, *others]
    return texts, properties


def plain(text: str, most_ems: float = 45) -> tuple[str, dict[str, Any]]:
    """One title or label, and its properties."""
    substitute = text.encode("ascii", "replace").decode()
    (shown,), properties = lettered([text], [substitute], most_ems)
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


def add_labels(ax: Axes, names: Sequence[str], points: Array, substitutes: Sequence[str]) -> None:
    """Earlier names have the first pick of the room, and one that finds none is left out."""
    texts, properties = lettered(names[:MOST_LABELS], substitutes[:MOST_LABELS])
    for text, point, offset in zip(texts, points, _offsets(ax, texts, points), strict=False):
        if offset is not None:
            ax.annotate(
                text,
                tuple(point),
                offset,
                textcoords="offset points",
                size=_SIZE_PT,
                ha="center",
                bbox=_BACKING,
                in_layout=False,
                **properties,
            )


def all_fit(ax: Axes, names: Sequence[str], points: Array) -> bool:
    """Whether every name can be spelt in full, and finds room."""
    if len(names) > MOST_LABELS or lettered(names)[0] != list(names):
        return False
    return None not in _offsets(ax, names, points)


def _offsets(ax: Axes, texts: Sequence[str], points: Array) -> list[Point | None]:
    """From each point to the middle of its text's baseline, in typographic points."""
    ax.apply_aspect()
    to_pt = 72 / ax.figure.dpi
    left, right = ax.bbox.intervalx * to_pt
    spots = ax.transData.transform(points[: len(texts)].reshape(-1, 2)) * to_pt
    taken = np.hstack([spots - 1.5, spots + 1.5])  # left, bottom, right and top of each box
    offsets: list[Point | None] = [None] * len(texts)
    for number, (text, (x, y)) in enumerate(zip(texts, spots, strict=True)):
        half = width_ems(text) * _SIZE_PT / 2
        inside = np.clip(0, left + 1 + half - x, right - 1 - half - x)
        beside = half + _GAP_PT + 1
        above = inside, _GAP_PT + 1
        below = inside, -_GAP_PT - _SIZE_PT + 1
        for dx, dy in (above, below, (beside, -2), (-beside, -2)):
            box = np.array([x + dx - half, y + dy - 1, x + dx + half, y + dy + _SIZE_PT - 1])
            covered = (taken[:, :2] < box[2:]).all(axis=1) & (box[:2] < taken[:, 2:]).all(axis=1)
            if left <= box[0] and box[2] <= right and not covered.any():
                taken = np.vstack([taken, box])
                offsets[number] = dx, dy
                break
    return offsets
