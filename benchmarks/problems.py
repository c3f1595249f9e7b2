"""The problems that Malkus and its peers both solve, and the error of a solution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.harness import ROOT, BenchmarkError, Figures, simulate
from benchmarks.peers import heyoka_smooth
from benchmarks.race import tolerances

# From tests/cases/waterwheel, by the number of buckets.
OMEGA_AT_40 = {20: -0.443805465548, 200: -0.46982949431}


@dataclass(frozen=True)
class Wheel:
    """The built-in waterwheel, whose error is that of omega at t = 40."""

    server: str
    buckets: int = 20
    solver: str = "auto"

    def flags(self, rtol: float) -> list[str]:
        own = [f"--set=N={self.buckets}", f"--solver={self.solver}", f"--server={self.server}"]
        return ["waterwheel", *own, *tolerances(rtol)]

    def error_of(self, omega: float) -> float:
        return abs(omega - OMEGA_AT_40[self.buckets])

    def error_at(self, rtol: float) -> float:
        # The row comes from a longer run, in which no step is cut short to end there.
        return self.error_of(simulate(*self.flags(rtol), "--t-end=50")["omega"][400])

    def check_water(self, rtol: float) -> None:
        """A lost crossing makes a run faster, and only the whole run shows it."""
        water = simulate(*self.flags(rtol), "--record=water")["water"]
        if max(abs(amount - 5) for amount in water[2000:]) > 1e-4:
            raise BenchmarkError("the water balance is broken")


@dataclass(frozen=True)
class Smooth:
    """A model of heyoka_smooth.cc. Its error is the largest of any state, over the first rows."""

    name: str
    title: str
    arguments: tuple[str, ...]
    rows: int  # Those before chaos has parted all solutions.

    @cached_property
    def exact(self) -> ArrayLike:
        return heyoka_smooth(self.name, 22, "reference")["rows"]

    def error_of(self, table: ArrayLike) -> float:
        difference = np.ravel(table) - np.asarray(self.exact)
        return float(np.abs(difference.reshape(101, -1)[: self.rows]).max())

    def flags(self, server: str, rtol: float) -> list[str]:
        # heyoka too has one tolerance, which is absolute for states below 1.
        return [*self.arguments, f"--server={server}", f"--rtol={rtol}", f"--atol={rtol}"]

    def error_at(self, server: str, rtol: float) -> float:
        columns = list(simulate(*self.flags(server, rtol)).values())
        return self.error_of(np.transpose(columns[1:]))

    def peer(self, order: int, mode: str) -> Figures:
        figures = heyoka_smooth(self.name, order, mode)
        return figures | {"error": self.error_of(figures.pop("rows"))}


ARENSTORF = Smooth(
    "arenstorf",
    "Arenstorf orbit",
    (
        f"{ROOT}/tests/cases/solver/arenstorf/model.yaml",
        "--t-end=17",
        "--dt=0.17",
        "--record=x,y,vx,vy",
    ),
    101,
)
PLEIADES = Smooth("pleiades", "Pleiades", (f"{ROOT}/benchmarks/models/pleiades.yaml",), 101)
LORENZ96 = Smooth("lorenz96", "Lorenz-96, 1,000", (f"{ROOT}/benchmarks/models/lorenz96.yaml",), 2)
KURAMOTO = Smooth("kuramoto", "Kuramoto, 500", (f"{ROOT}/benchmarks/models/kuramoto.yaml",), 6)
