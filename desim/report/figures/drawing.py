"""What all figures share: the paper's style, titles, keys, axes' units, and saving."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from PIL import Image

from desim.report.figures.lettering import SPARE_FONT, lettered, plain, width_ems
from desim.report.pictures import Picture
from desim.report.style import GREY

_COLUMN_IN = 3.5  # the width of a journal's column
DPI = 300
_STYLE = Path(__file__).with_name("paper.mplstyle")
Key = dict[str, Artist | None]  # an entry without a sign is a note
NUMBERS_NOTE = "Numbers are explained in key.csv."
_MOST_SIGNS = 24
_SIZE_PT = 7.5
_LINE_IN = 0.135
_SIGN_EMS = 3.4  # a sign, with the room on both sides of it


def paper_style() -> AbstractContextManager[None]:
    """Make and save figures inside this. The caller's rcParams neither count nor change."""
    return mpl.style.context(["default", _STYLE])


def save_figure(figure: PaperFigure, folder: Path, name: str, caption: str = "") -> Picture:
    """Write `folder/figures/NAME.png` and `.pdf`, the same bytes each time."""
    png = folder / "figures" / f"{name}.png"
    png.parent.mkdir(parents=True, exist_ok=True)
    figure.place_key()
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(png, dpi=(DPI, DPI), compress_level=2)

    figure.set_layout_engine(None)  # the PDF keeps the layout that was just worked out
    # Publishers ask for TrueType, but only Type 3 can hold any font that a name may have needed.
    fonts = {font for text in figure.findobj(Text) for font in text.get_fontfamily()}
    with mpl.rc_context({"pdf.fonttype": 42 if fonts <= {"STIXGeneral", SPARE_FONT} else 3}):
        figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    return Picture(png, caption)


def scale_axis(axis: Axis, size: float) -> None:
    """Put round ticks in a unit that is `size` times the data's, such as hours on seconds."""
    axis.set_major_locator(_ScaledLocator(size))
    axis.set_major_formatter(lambda value, _: f"{value / size:z,.8g}".replace("-", "−"))


class _ScaledLocator(MaxNLocator):
    def __init__(self, size: float) -> None:
        super().__init__("auto", steps=[1, 2, 5, 10])
        self._size = size

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        ticks = super().tick_values(vmin / self._size, vmax / self._size)
        return [tick * self._size for tick in ticks]


def add_titles(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Set the title and the axes' labels as plain text."""
    for set_words, words in ((ax.set_title, title), (ax.set_xlabel, x), (ax.set_ylabel, y)):
        if words:
            text, properties = plain(
                words, most_ems=26 if isinstance(ax.figure, PaperFigure) else 45
            )
            set_words(text, **properties)


def say_nothing_to_draw(ax: Axes, why: str) -> None:
    """Explain empty axes."""
    ax.text(0.5, 0.5, why, transform=ax.transAxes, ha="center", va="center", color=GREY)


class PaperFigure(Figure):
    """A figure one column wide, with one `key` for all its axes. It grows downwards to hold it."""

    def __init__(self, height_in: float = 2.1) -> None:
        super().__init__((_COLUMN_IN, height_in), DPI, layout="constrained")
        self.key: Key = {}

    def place_key(self) -> None:
        """Put the signs in columns below the axes, and the notes below them."""
        width_in, axes_in = self.get_size_inches()
        room_ems = 72 * width_in / _SIZE_PT - 1
        signs = {name: sign for name, sign in self.key.items() if sign is not None}
        notes = [name for name in self.key if name not in signs]
        notes, properties = lettered(notes, [NUMBERS_NOTE] * len(notes), room_ems)
        lines = _flowed(list(dict.fromkeys(notes)), room_ems)
        widest_ems = min(max(map(width_ems, signs), default=0), 18)
        columns = max(int(room_ems / (widest_ems + _SIGN_EMS)), 1)
        rows = math.ceil(min(len(signs), _MOST_SIGNS) / columns)

        notes_in = _LINE_IN * len(lines)
        key_in = notes_in + _LINE_IN * rows + 0.04
        height_in = axes_in + key_in
        self.set_size_inches(width_in, height_in)
        above_key = 0, key_in / height_in, 1, axes_in / height_in
        self.set_layout_engine(ConstrainedLayoutEngine(rect=above_key))
        for row, line in enumerate(reversed(lines)):
            bottom = (_LINE_IN * row + 0.04) / height_in
            self.text(0.015, bottom, line, size=_SIZE_PT, **properties)
        if signs:
            legend = _legend(
                self,
                signs,
                loc="lower center",
                bbox_to_anchor=(0.5, notes_in / height_in),
                ncols=columns,
                fontsize=_SIZE_PT,
                frameon=False,
                columnspacing=0.9,
                handletextpad=0.4,
                labelspacing=0.3,
                borderpad=0.1,
            )
            legend.set_in_layout(False)


def add_key(ax: Axes, key: Mapping[str, Artist | None]) -> None:
    """A key of plain text: outside the axes if the figure's layout makes room, else inside."""
    signs = {name: sign or Patch(visible=False) for name, sign in key.items()}
    if isinstance(ax.figure, PaperFigure):
        ax.figure.key |= key
    elif signs and ax.figure.figure.get_layout_engine():
        _legend(ax, signs, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    elif signs:
        _legend(ax, signs, fontsize="x-small")


def _legend(owner: Axes | Figure, signs: Mapping[str, Artist], **place: Any) -> Legend:
    names, properties = lettered(list(signs)[:_MOST_SIGNS])
    handles = list(signs.values())[:_MOST_SIGNS]
    blanks = [" "] * len(names)  # given to `legend`, a name's leading _ would hide its entry
    legend = owner.legend(handles, blanks, handlelength=2.1, borderaxespad=0.2, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **properties)
    return legend


def _flowed(notes: list[str], room_ems: float) -> list[str]:
    """As many whole notes on each line as fit."""
    lines: list[str] = []
    for note in notes:
        if lines and width_ems(joined := f"{lines[-1]}    {note}") <= room_ems:
            lines[-1] = joined
        else:
            lines.append(note)
    return lines
