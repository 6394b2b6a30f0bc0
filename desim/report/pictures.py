"""The figures' files: their names, and light copies of them for a page."""

import base64
import io
import re
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from desim.experiments.results import ResultTables


class Picture(NamedTuple):
    """A saved figure, for the `picture` macro of a page."""

    path: Path  # of its PNG
    caption: str

    @property
    def name(self) -> str:
        """The name of its files, without a suffix."""
        return self.path.stem

    def embedded(self) -> tuple[str, int, int]:
        """An address that holds the picture, and its width and height in pixels."""
        with Image.open(self.path) as image:
            return data_uri(image), *image.size


def data_uri(image: Image.Image) -> str:
    """An address that holds an image, without loss, in a third of the bytes of a PNG."""
    file = io.BytesIO()
    image.save(file, "webp", lossless=True, method=1, quality=25)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def file_name(kind: str, name: str) -> str:
    """`name` may be a user's own. What a file's name cannot safely hold is written as its code."""
    safe = re.sub(r"[^A-Za-z0-9_ ]", lambda match: f"-{ord(match[0]):x}", name)
    return f"{kind}_{safe[:100].replace(' ', '-')}"


def swept_metrics(results: ResultTables) -> list[str]:
    """The metrics that get a sweep figure, the chief ones first; none if nothing was varied."""
    if not results.manifest["varied"]:
        return []
    metrics = list(results.summary.dropna(subset="mean")["metric"].unique())
    chief = [name for name in (results.headline, *results.key_metrics) if name in metrics]
    return list(dict.fromkeys(chief + metrics))
