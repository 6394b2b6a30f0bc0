"""An experiment's tables and their statistics, fresh from a run or read from a folder."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd

from desim.core.errors import InputError, unknown
from desim.core.units import Array
from desim.experiments.csv_files import column_types, read_csv, write_csv
from desim.experiments.manifest import read_manifest
from desim.experiments.statistics import Estimate, estimate
from desim.kernel.trace import Trace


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

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The results in a folder. Each table is read when it is first used."""
        return cls(read_manifest(Path(folder)), {}, Path(folder).resolve())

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
        return rows[metric].to_numpy(float)[rows["run"].to_numpy().argsort()]

    def estimate(self, metric: str, policy: str, /, **case: Any) -> Estimate:
        """A metric's mean over the runs, with its 95 % interval."""
        return estimate(self.values(metric, policy, **case))

    def difference(self, metric: str, policy: str, versus: str, /, **case: Any) -> Estimate:
        """`policy` less `versus`, paired run by run since both met the same draws."""
        return estimate(self.values(metric, policy, **case) - self.values(metric, versus, **case))

    def ranking(self, **case: Any) -> list[str]:
        """The policies that a device could run, best first by the scenario's headline metric."""
        summary = self.table("summary", **self._whole(case))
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
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                write_csv(self.table(name), file)

    def _read(self, folder: Path, name: str) -> pd.DataFrame:
        no_files: dict[str, Any] = {"files": {}}  # drawing the report again changes only these
        if read_manifest(folder) | no_files != self.manifest | no_files:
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

    def _whole(self, case: Mapping[str, Any]) -> Mapping[str, Any]:
        for name, values in self.manifest["varied"].items():
            if name not in case:
                raise InputError(f"{name} was varied; say which case, as in {name}={values[0]!r}")
        return case

    def _of_policy(self, name: str, policy: str, case: Mapping[str, Any]) -> pd.DataFrame:
        if policy not in self.policies:
            raise unknown("policy", policy, self.policies)
        frame = self.table(name, **self._whole(case))
        return frame[frame["policy"] == policy]
