"""The percentiles over a sweep's runs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from malkus._commands import plots
from malkus._commands.results import Array
from malkus._commands.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Bands(Table):
    """A row for each time: "t", and columns such as "x.p95". A notebook plots it.

    >>> ramp = malkus.Model(inputs={"k": 1}, odes={"x": "k"})
    >>> bands = ramp.sweep(vary={"k": "0:10:11"}, bands=[10, 50, 90], t_end=2, dt=1).bands
    >>> bands["x.p90"].tolist()
    [0.0, 9.0, 18.0]
    """

    runs: Array  # How many runs have a row at each time. Failed runs have none.

    def __init__(self, paths: list[str], percentiles: list[float], rows: Sequence[float]) -> None:
        self._paths = paths
        self._suffixes = {x: f".p{x!r}".removesuffix(".0") for x in percentiles}
        names = [path + suffix for path in paths for suffix in self._suffixes.values()]
        t, runs, *values = np.reshape(rows, (-1, 2 + len(names))).T.copy()
        super().__init__({"t": t} | dict(zip(names, values)))
        self.runs = runs.astype(np.int64)

    def plot(self, *columns: str, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the recorded columns, by default all, with a shade between each pair of percentiles.

        >>> runs = {"vary": {"rho": "normal:28:1"}, "draws": 50, "t_end": 3}
        >>> bands = malkus.load("lorenz").sweep(**runs, bands=[5, 50, 95]).bands
        >>> bands.plot("z").figure.savefig("bands.png")
        """
        return plots.draw(self._panels(columns, style), "t", ax)

    def _panels(self, chosen: tuple[str, ...], style: dict[str, Any]) -> plots.Panels:
        def panel(path: str, axes: Any) -> None:
            lines = [self[path + suffix] for _, suffix in sorted(self._suffixes.items())]
            middle = lines[len(lines) // 2] if len(lines) % 2 else np.full(len(self), np.nan)
            (line,) = axes.plot(self["t"], middle, **{"label": plots.label(path)} | style)
            for low, high in zip(lines[: len(lines) // 2], reversed(lines)):
                axes.fill_between(self["t"], low, high, color=line.get_color(), alpha=0.2, lw=0)

        return {path: functools.partial(panel, path) for path in chosen or self._paths}

    def _repr_png_(self) -> bytes | None:
        return plots.picture(self._panels((), {}), "t")
