"""Opening a user's file, and saying where in it a fault lies."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from desim.core.errors import InputError

type FilePath = str | PathLike[str]

MAX_MEGABYTES = 100
ENCODING_ADVICE = (
    "set encoding, such as encoding=cp1252 (Western Europe), cp932 (Japan) or utf-16, "
    "or save it in UTF-8"
)
_SPACES_AND_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]+")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place` before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_gis(library: str) -> None:
    """Refuse a file that needs a library of the extra `gis`, unless that is installed."""
    if find_spec(library) is None:
        raise InputError('this kind of file needs the extra gis; run: pip install ".[gis]"')


def existing(path: FilePath) -> Path:
    """The file, if it is there and within the limit on size."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError("a folder, not a file" if file.is_dir() else "no such file")
    if file.stat().st_size == 0:
        raise InputError("the file is empty")
    if file.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(f"larger than the limit of {MAX_MEGABYTES} MB; keep only what you need")
    return file


def read_text(path: FilePath, encoding: str | None, advice: str = ENCODING_ADVICE) -> str:
    """The file's text. `advice` is the way out if it cannot be decoded."""
    undecoded = InputError(f"not {encoding or 'UTF-8'} text; {advice}")
    try:
        text = existing(path).read_text(encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except LookupError:
        raise InputError(f"no encoding named {encoding!r}; {advice}") from None
    except UnicodeError:
        raise undecoded from None
    if "\0" in text:
        raise undecoded
    if not text.strip():
        raise InputError("the file is empty")
    return text


def is_json(path: FilePath, text: str) -> bool:
    """Whether the file's name or its first characters say that it is JSON."""
    return Path(path).suffix.lower().endswith("json") or bool(re.match(r"\s*(\[\s*[\[{]|{)", text))


def parse_json(text: str) -> object:
    """The document, or a message that names the line at fault."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON ({error}); export it again") from None


def clean(value: object) -> str:
    """A cell or a JSON value as one line of text."""
    if value is None or value != value:  # NaN is how pandas and GDAL leave a cell empty
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value)
    if not (text.isascii() and text.isprintable()) or "  " in text:
        text = unicodedata.normalize("NFC", _SPACES_AND_CONTROLS.sub(" ", text))
    return text.strip()
