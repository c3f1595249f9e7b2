"""The result of a run."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from malkus._commands import plots
from malkus._commands.request import items, path_of
from malkus._commands.results import Array, Statistics
from malkus._commands.table import Table, elements

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Run(Table):
    """The rows of a run: the column "t", and one for each recorded path. A notebook plots it.

    >>> run = malkus.load("falling_object").simulate(t_end=3, dt=1)
    >>> run["t"].tolist(), run.statistics.solver
    ([0.0, 1.0, 2.0, 3.0], 'taylor')
    """

    def __init__(self, columns: list[str], values: Array) -> None:
        super().__init__(dict(zip(columns, values)))
        self.statistics: Statistics | None = None  # Only a run that has ended has them.
        self.checkpoint: bytes | None = None  # With `save_checkpoint`.
        self.warnings: list[str] = []

    def plot(self, *columns: Any, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw columns against time, by default all. Each path gets a panel, or all go into `ax`.

        Return the lowest panel. `style` goes to Matplotlib's `plot`.

        >>> run = malkus.load("lorenz").simulate(t_end=10)
        >>> run.plot("x", "z").figure.savefig("lorenz.png")
        """
        return plots.draw(self._panels(columns, style), "t", ax)

    def _panels(self, chosen: tuple[Any, ...], style: dict[str, Any]) -> plots.Panels:
        def panel(path: str, axes: Any) -> None:
            names = [] if path in self else elements(self, path)
            for name in names[: plots.MOST_LINES] or [path]:
                rows = plots.peaks(self[name])
                axes.plot(self["t"][rows], self[name][rows], **{"label": plots.label(name)} | style)

        paths = [path_of(each) for some in chosen for each in items(some)]
        paths = paths or [x.rpartition("[")[0] if x.endswith("]") else x for x in self.columns[1:]]
        return {path: functools.partial(panel, path) for path in paths}

    def _repr_png_(self) -> bytes | None:
        return plots.picture(self._panels((), {}), "t")
