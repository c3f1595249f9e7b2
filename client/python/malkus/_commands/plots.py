"""Draws results with Matplotlib."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from malkus._commands.extras import need
from malkus._commands.results import Array

MOST_PANELS = 16
MOST_LINES = 32  # Of one array.
PIXELS = 2000

# For each panel, its label and what draws it.
Panels = Mapping[str, Callable[[Any], object]]


def label(name: str) -> str:
    return name.replace("$", r"\$")


def draw(panels: Panels, across: str, ax: Any = None, new_figure: Any = None) -> Any:
    """Stack the panels in a new figure, or draw them all into `ax`. Return the lowest axes."""
    shown = list(panels.items())[:MOST_PANELS]
    if ax is None:
        new_figure = new_figure or need("matplotlib.pyplot", "plot()").figure
        figure = new_figure(figsize=(8, 1.5 + 1.3 * len(shown)), layout="constrained")
        stack = figure.subplots(max(len(shown), 1), sharex=True, squeeze=False)[:, 0]
    else:
        stack = [ax] * max(len(shown), 1)
    for axes, (name, panel) in zip(stack, shown):
        panel(axes)
        if ax is None or len(shown) == 1:
            axes.set_ylabel(label(name))
    if ax is not None and len(shown) > 1:
        ax.legend()
    stack[-1].set_xlabel(label(across))
    return stack[-1]


def picture(panels: Panels, across: str) -> bytes | None:
    """Return the panels as PNG, or None without Matplotlib. It leaves pyplot's figures alone."""
    try:
        new_figure = need("matplotlib.figure", "a picture").Figure
    except ImportError:
        return None
    file = io.BytesIO()
    draw(panels, across, new_figure=new_figure).figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def peaks(y: Array) -> Any:
    """Return the rows that a plot can show: the ends, and the extremes within each pixel."""
    size = len(y) // PIXELS
    if size < 8:
        return slice(None)
    pixels = y[: len(y) - len(y) % size].reshape(-1, size)
    starts = size * np.arange(len(pixels))
    rest = np.arange(pixels.size - 1, len(y))
    return np.unique(np.r_[0, starts + pixels.argmin(1), starts + pixels.argmax(1), rest])
