"""Seeded random models give the same rows however they are arranged."""

import copy
import random
import re

import numpy as np
import yaml
from harness import CommandLineTest, table

SEEDS = range(12)
# Arrangement changes only the order of additions, and so the steps. At this tolerance the rows
# then agree far inside the margin, and any wrong wire moves them by more than 1e-3.
OPTIONS = ["--t-end=2", "--dt=0.5", "--rtol=1e-11", "--atol=1e-12"]
MARGIN = 1e-8


def expression(rng, names):
    """Return a smooth, bounded expression that uses every name."""
    terms = [f"{rng.uniform(-1, 1):.3f}*{rng.choice(['sin', 'cos', 'tanh'])}({n})" for n in names]
    return " + ".join([*terms, f"0.3*sin({rng.choice(names)}*{rng.choice(names)})"])


def part(rng, extra=()):
    """Return a component with the inputs u and k, the variables x and z, and the output y."""
    return {
        "inputs": {"u": None, "k": round(rng.uniform(0.5, 2), 3)},
        "outputs": {"y": "0.5*w + tanh(u)", "w": expression(rng, ["x", "t", *extra])},
        "odes": {
            "x": expression(rng, ["u", "y", "z", "g"]),
            "z": f"-k*z + {expression(rng, ['x'])}",
        },
        "initial": {"z": round(rng.uniform(-1, 1), 3)},
    }


def network(rng):
    """Return parts that read each other, with some of their variables joined."""
    names = [f"p{i}" for i in range(rng.randint(3, 6))]
    # Outputs feed only later parts, so there is no algebraic loop.
    wires = [
        [
            rng.choice(["drive", *(f"{n}.z" for n in names), *(f"{n}.y" for n in names[:i])]),
            f"{name}.u",
        ]
        for i, name in enumerate(names)
    ]
    pools = {}
    for name in names:
        pools.setdefault(rng.choice("abc"), []).append(f"{name}.x")
    return {
        "parameters": {"g": "cos(t)"},
        "inputs": {"drive": "sin(2*t)"},
        "children": {name: part(rng) for name in names},
        "directed_wires": wires + [[f"{n}.{p}", f"{n}_{p}"] for n in names for p in "yz"],
        "variable_wires": [[ports, pool] for pool, ports in pools.items()],
        "initial": {pool: round(rng.uniform(-1, 1), 3) for pool in pools},
        "simulation": {"record": [*pools, *(f"{n}_{p}" for n in names for p in "yz")]},
    }


def wrapped(rng, model, box):
    """Return the model with some of its children moved into a new composite."""
    model = copy.deepcopy(model)
    moved = rng.sample(sorted(model["children"]), rng.randint(1, len(model["children"])))
    inner = {"children": {name: model["children"].pop(name) for name in moved}}
    inner |= {"directed_wires": [], "variable_wires": []}

    def inside(port):
        return port.split(".")[0] in moved

    outer_wires = []
    for number, (source, destination) in enumerate(model["directed_wires"]):
        port = f"port{number}"
        if inside(source) and inside(destination):
            inner["directed_wires"].append([source, destination])
        elif inside(source):
            inner["directed_wires"].append([source, port])
            outer_wires.append([f"{box}.{port}", destination])
        elif inside(destination):
            inner["directed_wires"].append([port, destination])
            outer_wires.append([source, f"{box}.{port}"])
        else:
            outer_wires.append([source, destination])
    for wire in model["variable_wires"]:
        if ports := list(filter(inside, wire[0])):
            inner["variable_wires"].append([ports, wire[1]])
            wire[0] = [port for port in wire[0] if not inside(port)] + [f"{box}.{wire[1]}"]
    model["children"][box] = inner
    return model | {"directed_wires": outer_wires}


def shuffled(rng, node, key=""):
    """Return the model with every mapping and every list of wires in another order."""
    if isinstance(node, dict):
        return {k: shuffled(rng, v, k) for k, v in rng.sample(list(node.items()), len(node))}
    return rng.sample(node, len(node)) if key.endswith("_wires") else node


def replicated_and_written_out(rng):
    """Return a ring of composite cells in both forms."""
    count = rng.randint(1, 7)
    first, second = part(rng, ["index"]), part(rng, ["index/count", "sum(z)", "max([x, z, index])"])
    first["forward"] = ["u", "k"]
    second["with"] = {"u": "first.y + index"}
    cell = {
        "children": {"first": first, "second": second},
        "variable_wires": [[["first.x", "second.x"], "x"]],
        "outputs": {"y": "second.y"},
        "initial": {"x": "0.1*index"},
        "events": [{"when": "t > 0.33 + 0.2*index", "set": {"x": "-x"}}],
    }
    rates = [round(rng.uniform(0.5, 2), 3) for _ in range(count)]
    shift = rng.randint(-3, 3)
    shared = {"parameters": {"g": "cos(t)"}, "odes": {"field": "total - field"}}

    feeds = {"u": f"roll(cells.x, {shift}) + field", "k": rates}
    together = shared | {
        "children": {"cells": cell | {"replicate": count, "with": feeds}},
        "outputs": {"total": "sum(cells.y)"},
        "simulation": {"record": ["field", "cells.x", "cells.second.z"]},
    }
    cells = {}
    for i in range(count):
        text = re.sub(r"\bcount\b", str(count), re.sub(r"\bindex\b", str(i), yaml.safe_dump(cell)))
        feeds = {"u": f"c{(i - shift) % count}.x + field", "k": rates[i]}
        cells[f"c{i}"] = yaml.safe_load(text) | {"with": feeds}
    apart = shared | {
        "children": cells,
        "outputs": {"total": " + ".join(f"{name}.y" for name in cells)},
        "simulation": {
            "record": ["field", *(f"{c}.{v}" for v in ("x", "second.z") for c in cells)]
        },
    }
    return together, apart


class ArrangementTest(CommandLineTest):
    def rows(self, model):
        text = yaml.safe_dump(model, sort_keys=False)
        return list(table(self.malkus("simulate", "-", *OPTIONS, stdin=text).stdout).values())

    def assert_same_rows(self, seed, model, *others):
        wanted = self.rows(model)
        self.assertGreater(np.ptp(wanted[1]), 1e-3)
        for other in others:
            np.testing.assert_allclose(self.rows(other), wanted, 0, MARGIN, err_msg=f"seed {seed}")

    def test_wrapping_and_reordering(self):
        for seed in SEEDS:
            rng = random.Random(seed)
            model = network(rng)
            nested = wrapped(rng, wrapped(rng, model, "box"), "crate")
            self.assert_same_rows(seed, model, nested, shuffled(rng, model), shuffled(rng, nested))

    def test_writing_copies_out(self):
        for seed in SEEDS:
            self.assert_same_rows(seed, *replicated_and_written_out(random.Random(seed)))
