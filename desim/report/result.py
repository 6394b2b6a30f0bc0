"""Results that can draw themselves."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from desim.experiments.results import ResultTables
from desim.report.latex import latex_table
from desim.report.scene.scene import Scene

if TYPE_CHECKING:  # matplotlib takes a while to import, so each method loads what it needs
    from matplotlib.axes import Axes


class Result(ResultTables):
    """What `desim.run` and `desim.load` return.

    Each `plot_` method draws on `ax`, or on a new pyplot figure, and returns the axes. Times are
    in seconds and lengths in metres, whatever unit the ticks show. By default a plot shows the
    headline metric, or the first traced run of the best policy.
    """

    def _repr_html_(self) -> str:
        """The answer and the table of policies, for Jupyter."""
        from desim.report.page.notebook import notebook_html

        return notebook_html(self)

    def to_latex(self, metrics: str | Iterable[str] | None = None) -> str:
        """A `tabular` of "mean ± interval": by default, the headline and three key metrics."""
        return latex_table(self, metrics)

    def plot_curve(self, metric: str | None = None, ax: Axes | None = None, **case: Any) -> Axes:
        """Each policy's learning curve, with its 95 % band."""
        from desim.report.figures.metrics import draw_curve

        ax = _or_new(ax)
        draw_curve(ax, self, metric, case)
        return ax

    def plot_users(self, metric: str | None = None, ax: Axes | None = None, **case: Any) -> Axes:
        """The distribution of the users' throughput, or of their coverage, under each policy."""
        from desim.report.figures.metrics import draw_users

        ax = _or_new(ax)
        draw_users(ax, self, metric, case)
        return ax

    def plot_sweep(self, metric: str | None = None, ax: Axes | None = None) -> Axes:
        """A metric against the varied settings, with 95 % intervals."""
        from desim.report.figures.sweeps import draw_sweep

        ax = _or_new(ax)
        draw_sweep(ax, self, metric)
        return ax

    def plot_energy(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """A node's charge and its power by activity; by default the first with a battery."""
        from desim.report.figures.energy import draw_energy

        scene = Scene(self, case, policy, run, node)
        ax = _or_new(ax)
        draw_energy(ax, scene)
        return ax

    def plot_schedule(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """The Gantt chart of all nodes, or of one."""
        from desim.report.figures.schedule import draw_schedule

        scene = Scene(self, case, policy, run, node)
        ax = _or_new(ax)
        draw_schedule(ax, scene)
        return ax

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
        from desim.report.figures.choices import draw_choices

        scene = Scene(self, case, policy, run, node)
        ax = _or_new(ax)
        draw_choices(ax, scene, agent)
        return ax

    def plot_map(
        self,
        node: str | None = None,
        policy: str | None = None,
        run: int | None = None,
        ax: Axes | None = None,
        **case: Any,
    ) -> Axes:
        """The places and the routes of all nodes or of one, or else the satellites' sky."""
        from desim.report.figures.ground import draw_map

        scene = Scene(self, case, policy, run, node)
        ax = _or_new(ax)
        draw_map(ax, scene)
        return ax


def _or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
