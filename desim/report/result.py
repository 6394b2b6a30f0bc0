"""Results that can draw themselves."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from desim.experiments.results import ResultTables
from desim.report.scene.scene import Scene
from desim.report.summary import latex_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(ResultTables):
    """What `desim.run` and `desim.load` return.

    Each `plot_` method draws on `ax`, or on a new pyplot figure, and returns the axes. Times are
    in seconds and lengths in metres, whatever unit the ticks show. By default a plot shows the
    headline metric, or the first traced run of the best policy.
    """

    def _repr_html_(self) -> str:
        """The answer and the table of policies, for Jupyter."""
        from desim.report.page.templates import notebook_html

        return notebook_html(self)

    def to_latex(self, metrics: str | Iterable[str] | None = None) -> str:
        """A `tabular` of "mean ± interval": by default, the headline and three key metrics."""
        return latex_table(self, metrics)

    def plot_curve(self, metric: str | None = None, ax: Axes | None = None, **case: Any) -> Axes:
        """Each policy's learning curve, with its 95 % band."""
        return _draw("metrics:draw_curve", ax, self, metric, case)

    def plot_users(self, metric: str | None = None, ax: Axes | None = None, **case: Any) -> Axes:
        """The distribution of the users' throughput, or of their coverage, under each policy."""
        return _draw("metrics:draw_users", ax, self, metric, case)

    def plot_sweep(self, metric: str | None = None, ax: Axes | None = None) -> Axes:
        """A metric against the varied settings, with 95 % intervals."""
        return _draw("metrics:draw_sweep", ax, self, metric)

    def plot_energy(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """A node's charge and its power by activity; by default the first with a battery."""
        return _draw("energy:draw_energy", ax, Scene(self, case, policy, run, node))

    def plot_schedule(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """The Gantt chart of all nodes, or of one."""
        return _draw("gantt:draw_schedule", ax, Scene(self, case, policy, run, node))

    def plot_choices(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        *,
        agent: str | None = None,
        **case: Any,
    ) -> Axes:
        """What was chosen when, by all nodes or by one. `agent` is the kind of decision."""
        return _draw("gantt:draw_choices", ax, Scene(self, case, policy, run, node), agent)

    def plot_series(
        self,
        name: str,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """A recorded series against time, of one node or of those with the highest peaks."""
        return _draw("series:draw_series", ax, Scene(self, case, policy, run, node), name)

    def plot_map(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """The places and the routes of all nodes or of one, or else the satellites' sky."""
        return _draw("maps:draw_map", ax, Scene(self, case, policy, run, node))


def _draw(function: str, ax: Axes | None, *arguments: object) -> Axes:
    """Call a function of `figures` by name, so that matplotlib is imported only to draw."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    resolve_name(f"desim.report.figures.{function}")(ax, *arguments)
    return ax
