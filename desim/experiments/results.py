"""An experiment's manifest, tables and statistics, fresh from a run or read from a folder."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from desim.core.errors import InputError, unknown
from desim.core.units import Array
from desim.core.version import FOLDER_FORMAT
from desim.experiments.csv_files import column_types, read_csv, write_csv
from desim.experiments.statistics import Estimate, estimate
from desim.kernel.trace import Trace

MANIFEST = "manifest.json"
_REQUIRED = {"format", "scenario", "varied", "policies", "runs", "headline", "tables", "files"}
_FORMAT_1_KEY_METRICS = (
    "regret handovers outage_share fairness "
    "undelivered mean_delay_s expired mean_wait_s people_reached visits joules_per_request"
)
_FORMAT_1_LOWER_IS_BETTER = (
    "regret handovers outage_share undelivered expired still_waiting mean_wait_s mean_delay_s "
    "energy_j turn_j fly_j hover_j transmit_j climb_j descend_j joules_per_request batteries"
)


class ResultTables:
    """Each CSV file of the folder is an attribute: `summary`, `runs`, `curves`, `schedule`, ...

    Methods that take `**case` need a value for each varied setting.
    """

    def __init__(
        self,
        manifest: dict[str, Any],
        tables: Mapping[str, pd.DataFrame],
        folder: Path | None = None,
    ) -> None:
        described = {
            name: {"rows": len(frame), "columns": column_types(frame)}
            for name, frame in tables.items()
        }
        self.manifest = manifest | {"tables": manifest.get("tables", described)}
        self.folder = folder
        self._tables = dict(tables)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("manifest", {}).get("tables", ()):
            raise AttributeError(f"these results have no table or method named {name!r}")
        return self.table(name)

    def __repr__(self) -> str:
        return f"<{self.manifest['scenario']}: {', '.join(self.manifest['tables'])}>"

    @property
    def policies(self) -> list[str]:
        """The names of the policies that ran."""
        return list(self.manifest["policies"])

    @property
    def cases(self) -> list[dict[str, Any]]:
        """Each combination of the varied settings; one empty one if nothing was varied."""
        varied = self.manifest["varied"]
        combinations = itertools.product(*varied.values())
        return [dict(zip(varied, values, strict=True)) for values in combinations]

    @property
    def headline(self) -> str:
        """The metric that decides which policy did best."""
        return str(self.manifest["headline"])

    @property
    def key_metrics(self) -> list[str]:
        """The metrics that are shown beside the headline."""
        measured = set(self.summary["metric"]) - {self.headline}
        return [metric for metric in self.manifest["key_metrics"] if metric in measured]

    def lower_is_better(self, metric: str) -> bool:
        """Whether a policy does better by having less of a metric."""
        return metric in self.manifest["lower_is_better"]

    def has(self, name: str) -> bool:
        """Whether there is a table of this name."""
        return name in self.manifest["tables"]

    def table(self, name: str, /, **case: Any) -> pd.DataFrame:
        """A table, or its rows for these values of varied settings."""
        if not self.has(name):
            raise unknown("table", name, self.manifest["tables"])
        if name not in self._tables and self.folder:
            self._tables[name] = self._read(self.folder, name)
        frame = self._tables[name]
        for setting, value in case.items():
            frame = self._where(frame, setting, value)
        return frame

    def values(self, metric: str, policy: str, /, **case: Any) -> Array:
        """A metric's value in run 0, 1, 2, ..., in whatever order `runs.csv` was last saved."""
        rows = self._of_policy("runs", policy, case)
        if metric not in rows:
            raise unknown("metric", metric, self.summary["metric"].unique())
        values: Array = rows[metric].to_numpy(float)[rows["run"].to_numpy().argsort()]
        return values

    def estimate(self, metric: str, policy: str, /, **case: Any) -> Estimate:
        """A metric's mean over the runs, with its 95 % interval."""
        return estimate(self.values(metric, policy, **case))

    def difference(self, metric: str, policy: str, versus: str, /, **case: Any) -> Estimate:
        """`policy` less `versus`, paired run by run since both met the same draws."""
        return estimate(self.values(metric, policy, **case) - self.values(metric, versus, **case))

    def ranking(self, **case: Any) -> list[str]:
        """The policies that a device could run, best first by the scenario's headline metric."""
        summary = self.table("summary", **self.whole(case))
        means = summary[summary["metric"] == self.headline].set_index("policy")["mean"]
        ranked = means.reindex(self.policies).sort_values(
            ascending=self.lower_is_better(self.headline), kind="stable", na_position="last"
        )
        contenders = ranked.drop(self.manifest["yardsticks"])
        return list(ranked.index if contenders.empty else contenders.index)

    def trace(self, policy: str | None = None, run: int | None = None, **case: Any) -> Trace:
        """One traced run. By default it is the first, of the policy that did best."""
        traced = self.manifest["traced"]
        run = traced[0] if run is None and traced else run
        if run is None or run not in traced:
            raise InputError(f"run {run or 0} was not traced; add it with trace=[...] or --trace")
        chosen = self.ranking(**case)[0] if policy is None else policy

        def rows(name: str) -> pd.DataFrame:
            frame = self._of_policy(name, chosen, case)
            own_columns = frame.columns[len(case) + 2 :]
            return frame.loc[frame["run"] == run, own_columns].reset_index(drop=True)

        rows("nodes")  # refuses a wrong policy or case now, rather than at first use
        return Trace(chosen, run, rows)

    def write_tables(self, folder: Path) -> None:
        """Write each table as a CSV file."""
        for name in self.manifest["tables"]:
            write_csv(self.table(name), folder / f"{name}.csv")

    def _read(self, folder: Path, name: str) -> pd.DataFrame:
        # Drawing the report again changes only the list of files.
        if read_manifest(folder) | {"files": 0} != self.manifest | {"files": 0}:
            raise InputError(f"{folder} now holds another experiment; load it again")
        about = self.manifest["tables"][name]
        return read_csv(folder / f"{name}.csv", about["columns"], about["rows"])

    def _where(self, frame: pd.DataFrame, setting: str, value: Any) -> pd.DataFrame:
        values = self.manifest["varied"].get(setting)
        if values is None:
            raise unknown("varied setting", setting, self.manifest["varied"])
        if value not in values:
            raise unknown(f"value of {setting}", value, map(str, values))
        # A setting's column is renamed where the table has one of its own, such as `battery_j`.
        column = frame[f"{setting}_setting" if f"{setting}_setting" in frame else setting]
        stored = values[values.index(value)]
        return frame[column == (stored if pd.api.types.is_numeric_dtype(column) else str(stored))]

    def whole(self, case: Mapping[str, Any]) -> Mapping[str, Any]:
        """`case`, once it is known to have a value for each varied setting."""
        for name, values in self.manifest["varied"].items():
            if name not in case:
                raise InputError(f"{name} was varied; say which case, as in {name}={values[0]!r}")
        return case

    def _of_policy(self, name: str, policy: str, case: Mapping[str, Any]) -> pd.DataFrame:
        if policy not in self.policies:
            raise unknown("policy", policy, self.policies)
        frame = self.table(name, **self.whole(case))
        return frame[frame["policy"] == policy]


# Format 1 did not record these, since its metrics were fixed.


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a results folder, in today's format."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} holds no finished results: there is no {MANIFEST}")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError:
        manifest = {}
    if not (isinstance(manifest, dict) and manifest.keys() >= _REQUIRED):
        raise InputError(f"{path} is damaged or is not desim's; move it, or use another folder")
    if manifest["format"] == 1:
        manifest = _from_format_1(manifest)
    if manifest["format"] != FOLDER_FORMAT:
        raise InputError(f"{folder} has format {manifest['format']}; upgrade desim to open it")
    return manifest


def is_report_file(name: str) -> bool:
    """Whether a file of the folder is drawn from its tables, and so can be drawn again."""
    return name == "report.html" or name.startswith("figures/")


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    metrics = manifest["tables"].get("runs", {}).get("columns", ())
    tables = {f"{name}.csv" for name in manifest["tables"]}
    files = manifest["files"]
    return manifest | {
        "format": 2,
        "key_metrics": [name for name in _FORMAT_1_KEY_METRICS.split() if name in metrics],
        "lower_is_better": [name for name in _FORMAT_1_LOWER_IS_BETTER.split() if name in metrics],
        "answers": [],
        "exports": [name for name in files if not (name in tables or is_report_file(name))],
        "files": dict.fromkeys(files),  # their digests are unknown
    }
