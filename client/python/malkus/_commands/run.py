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

    def plot(self, *columns: Any, against: Any = "t", ax: Axes | None = None, **style: Any) -> Axes:
        """Draw columns against time, by default all. Each path gets a panel, or all go into `ax`.

        `against` names another column to take the place of time. `style` goes to Matplotlib's
        `plot`, so `ls="", marker="."` gives dots. Return the lowest panel.

        >>> run = malkus.load("lorenz").simulate(t_end=10)
        >>> run.plot("x", "z").figure.savefig("lorenz.png")
        >>> run.plot("z", against="x").get_xlabel()
        'x'
        """
        return plots.draw(self._panels(columns, style, path_of(against)), path_of(against), ax)

    def _panels(self, chosen: tuple[Any, ...], style: dict[str, Any], x: str = "t") -> plots.Panels:
        def panel(path: str, axes: Any) -> None:
            names = [] if path in self else elements(self, path)
            for name in names[: plots.MOST_LINES] or [path]:
                rows = plots.peaks(self[name]) if x == "t" else slice(None)
                axes.plot(self[x][rows], self[name][rows], **{"label": plots.label(name)} | style)

        paths = [path_of(each) for some in chosen for each in items(some)]
        others = [name for name in self.columns[1:] if name != x]
        paths = paths or [y.rpartition("[")[0] if y.endswith("]") else y for y in others]
        return {path: functools.partial(panel, path) for path in paths}

    def _repr_png_(self) -> bytes | None:
        return plots.picture(self._panels((), {}), "t")
