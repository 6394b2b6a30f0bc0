"""The layers of KML, GPX, Shapefile and GeoPackage, through pyogrio."""

import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from desim.core.errors import InputError
from desim.formats.tables.files import ENCODING_ADVICE, FilePath, clean, existing, require_gis
from desim.formats.tables.rows import Row, Table
from desim.formats.tables.table import check_length, records_table

_DATASETS = ".kml", ".kmz", ".gpx", ".shp", ".gpkg", ".fgb"
_SHAPEFILE_PARTS = ".dbf", ".shx", ".prj", ".cpg"
_MAX_UNZIPPED_MEGABYTES = 500
_FOLDERS_AT_ONCE = 500
_FOLDER = "desim_folder"  # a column that no user's file has
_KML_STYLING = "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"


@dataclass(frozen=True)
class Layer:
    """A table with a shape, or None, for each row."""

    table: Table
    shapes: Sequence[BaseGeometry | None] = ()
    crs: str | None = None  # the map system that the file states
    name: str = ""
    is_folder: bool = False  # KML's folders divide one list, where other layers are separate lists


def is_gis_file(path: FilePath) -> bool:
    """Whether the file is one for `read_layers`, by its name."""
    return Path(path).suffix.lower() in (*_DATASETS, *_SHAPEFILE_PARTS, ".zip")


def read_layers(path: FilePath, limit: int, encoding: str | None = None) -> list[Layer]:
    """Each layer that has features, of at most `limit`. The folders of KML are its layers."""
    file = existing(path).resolve()
    if file.suffix.lower() in _SHAPEFILE_PARTS:
        raise InputError(f"one part of a Shapefile; give {file.stem}.shp, with this file beside it")
    require_gis("pyogrio")
    import pyogrio

    layers = []
    with _plain_errors(file):
        for dataset in _datasets(file):
            listed = pyogrio.list_layers(dataset)
            names = [name for name, _ in listed if name != "layer_styles"]  # QGIS's own table
            if dataset.lower().endswith((".kml", ".kmz")):
                layers += _folders(dataset, names, limit)
            else:
                layers += [_layer(dataset, name, limit, encoding) for name in names]
    if not any(layer.shapes for layer in layers):
        raise InputError(
            "no features in the file; if it only links to a map, export the map's data"
        )
    return [layer for layer in layers if layer.shapes]


def joined(layers: Sequence[Layer]) -> Layer:
    """Layers in one map system, as one."""
    columns = dict.fromkeys(column for layer in layers for column in layer.table.columns)
    rows = [row for layer in layers for row in layer.table.rows]
    shapes = [one for layer in layers for one in layer.shapes]
    return Layer(Table(list(columns), rows), shapes, layers[0].crs)


@contextmanager
def _plain_errors(file: Path) -> Iterator[None]:
    """Turn GDAL's failures into one line, and hush its remarks on what it has mended."""
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except UnicodeError:
        raise InputError(f"its text is in another encoding; {ENCODING_ADVICE}") from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, OSError) as error:
        cause = clean(error).partition(";")[0].replace(str(file), file.name)[:200]
        advice = "export it again"
        if file.suffix.lower() == ".shp":
            advice = "a Shapefile needs its .shx, .dbf and .prj files beside it"
        raise InputError(f"cannot be read ({cause}); {advice}") from None


def _datasets(file: Path) -> list[str]:
    """GDAL's names for the file, or for the datasets in it if it is a zip archive."""
    if file.suffix.lower() not in (".zip", ".kmz"):
        return [str(file)]
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    if sum(member.file_size for member in members) > _MAX_UNZIPPED_MEGABYTES * 1e6:
        raise InputError(
            f"larger than the limit of {_MAX_UNZIPPED_MEGABYTES} MB when unzipped; "
            "keep only what you need"
        )
    datasets = [
        f"/vsizip/{{{file}}}/{member.filename}"
        for member in members
        if member.filename.lower().endswith(_DATASETS)
        and not Path(member.filename).name.startswith(".")  # macOS adds such twins
    ]
    if not datasets:
        raise InputError(
            "no Shapefile, GeoPackage or KML in the archive; unzip it, and give a file"
        )
    return datasets


def _layer(dataset: str, name: str, limit: int, encoding: str | None) -> Layer:
    import pyogrio

    if not dataset.lower().endswith(".shp"):
        encoding = None  # the other formats state their own
    elif encoding is None:
        encoding = "utf-8" if pyogrio.read_info(dataset)["encoding"] != "UTF-8" else None
    records, shapes, crs = _read(dataset, limit, layer=name, encoding=encoding)
    return Layer(records_table(records, "feature", limit), shapes, crs, name)


def _folders(dataset: str, names: list[str], limit: int) -> list[Layer]:
    """The folders of a KML file. One query reads many, as each query parses the whole file."""
    quoted = [name.replace("\\", "\\\\").replace('"', '\\"') for name in names]
    queries = [f'SELECT *, {at} AS {_FOLDER} FROM "{name}"' for at, name in enumerate(quoted)]
    rows: list[list[Row]] = [[] for _ in names]
    shapes: list[list[BaseGeometry | None]] = [[] for _ in names]
    count = 0
    for first in range(0, len(names), _FOLDERS_AT_ONCE):
        sql = " UNION ALL ".join(queries[first : first + _FOLDERS_AT_ONCE])
        records, found, _ = _read(dataset, limit - count, sql=sql)
        for record, one in zip(records, found, strict=True):
            count += 1
            folder = int(str(record.pop(_FOLDER)))
            rows[folder].append(Row(f"placemark {count}", _placemark_data(record)))
            shapes[folder].append(one)
        check_length(range(count), limit)
    return [
        Layer(Table(_columns(rows[at]), rows[at]), shapes[at], "EPSG:4326", name, is_folder=True)
        for at, name in enumerate(names)
    ]


def _placemark_data(record: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in record.items() if key not in _KML_STYLING and clean(value)}


def _columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.values))


def _read(
    dataset: str, limit: int, **options: str | None
) -> tuple[list[dict[str, object]], list[BaseGeometry | None], str | None]:
    """The records, the shapes and the map system of up to one more than `limit` features."""
    from pyogrio import raw

    about, ids, wkb, columns = raw.read(
        dataset,
        force_2d=True,
        datetime_as_string=True,
        return_fids=True,
        max_features=limit + 1,
        **options,
    )
    records: list[dict[str, object]] = [{} for _ in ids]
    for heading, values in zip(about["fields"], columns, strict=True):
        for record, value in zip(records, values.tolist(), strict=True):
            record[heading] = value
    if wkb is None:
        return records, [None] * len(records), None
    try:
        shapes = shapely.from_wkb(wkb, on_invalid="fix").tolist()
    except shapely.errors.ShapelyError as error:
        raise InputError(f"a shape is damaged ({clean(error)}); export it again") from None
    return records, shapes, about["crs"]
