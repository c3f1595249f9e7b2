"""The time from an SBML file to the first rows of its run."""

import math
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import BenchmarkError, Row, best_of, simulate, statistics

ROUNDS = 3


def reaction(number: int, reactants: list[int], products: list[int], k: float) -> str:
    """Return a reaction by mass action, or by Michaelis and Menten's law if it has one reactant."""
    names = "".join(f"<ci>S{i}</ci>" for i in reactants)
    law = f"<apply><times/><ci>cell</ci><ci>k</ci>{names}</apply>"
    if len(reactants) == 1:
        law = f"<apply><divide/>{law}<apply><plus/><ci>Km</ci>{names}</apply></apply>"
    left, right = (
        "".join(f'<speciesReference species="S{i}"/>' for i in side)
        for side in (reactants, products)
    )
    return f"""<reaction id="J{number}" reversible="false">
  <listOfReactants>{left}</listOfReactants><listOfProducts>{right}</listOfProducts>
  <kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML">{law}</math>
  <listOfParameters><parameter id="k" value="{k}"/><parameter id="Km" value="{1 + k}"/>
  </listOfParameters></kineticLaw></reaction>
"""


def network(count: int) -> str:
    """Return random reactions among half as many species. They keep the number of molecules."""
    rng = random.Random(1)
    species = "".join(
        f'<species id="S{i}" compartment="cell" initialConcentration="1"/>\n'
        for i in range(count // 2)
    )
    reactions = []
    for number in range(count):
        chosen = rng.sample(range(count // 2), 2 + 2 * (number % 2))
        reactions.append(reaction(number, chosen[::2], chosen[1::2], rng.uniform(0.1, 1)))
    return f"""<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model>
<listOfCompartments><compartment id="cell" size="2"/></listOfCompartments>
<listOfSpecies>{species}</listOfSpecies>
<listOfReactions>{"".join(reactions)}</listOfReactions></model></sbml>"""


def measure() -> Iterator[Row]:
    run = "--t-end", 0.01, "--dt", 0.01
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small.xml"), Path(scratch, "large.xml")
        small.write_text(network(1_000))
        large.write_text(network(10_000))
        columns = simulate(small, "--t-end", 1, "--dt", 1)
        last = [column[-1] for name, column in columns.items() if name != "t"]
        if not math.isclose(sum(last), 500) or max(last) < 1.1:
            raise BenchmarkError("the network does not move, or loses molecules")
        best = best_of(
            ROUNDS, small=partial(statistics, small, *run), large=partial(statistics, large, *run)
        )
    few, many = best["small"]["wall_seconds"], best["large"]["wall_seconds"]
    yield Row("1,000 reactions, file to first row, to 2 s", few, 2, "s", at_most=1)
    yield Row("10,000 reactions to 1,000", many, few, "s", at_most=15)
