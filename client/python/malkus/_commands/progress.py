"""A progress bar for a terminal or a notebook."""

import sys
import time
from collections.abc import Mapping
from typing import Any

from malkus._commands import html

DELAY = 0.5  # Seconds. Shorter work needs no bar.
INTERVAL = 0.1
WIDTH = 30


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """Shows what the keyword `progress` asks for, and erases it at the end of the `with`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._wanted = options.get("progress")
        self._due = time.monotonic() + (DELAY if self._wanted is None else 0)
        self._display: Any = None
        self._length = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._display is not None:
            self._display.update({"text/plain": ""}, raw=True)
        if self._length:
            print("\r" + " " * self._length, end="\r", file=sys.stderr, flush=True)

    def update(self, stage: str, fraction: float) -> None:
        if callable(self._wanted):
            self._wanted(stage, fraction)
        elif self._wanted is not False and (now := time.monotonic()) >= self._due:
            self._due = now + INTERVAL
            self._draw(stage, min(max(fraction, 0), 1))

    def _draw(self, stage: str, fraction: float) -> None:
        if in_notebook():
            from IPython.display import display

            bar = f'<progress value="{fraction:.3f}"></progress> {html.text(stage)}'
            shown = {"text/html": bar, "text/plain": f"{stage} {fraction:.0%}"}
            if self._display is None:
                self._display = display(shown, raw=True, display_id=True)
            else:
                self._display.update(shown, raw=True)
        elif self._wanted or (sys.stderr is not None and sys.stderr.isatty()):
            line = f"[{'#' * round(WIDTH * fraction):.<{WIDTH}}] {fraction:4.0%} {stage}"
            print("\r" + line.ljust(self._length), end="", file=sys.stderr, flush=True)
            self._length = max(self._length, len(line))
