"""Check that includes point one way: no folders of the server or a client include each other."""

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The engine knows no files and no messages, and a client knows the server only by its API.
# Both must read a file as the same text, and both add files to an FMU.
MAY_INCLUDE = {
    "server/base": ("server/base",),
    "server/engine": ("server/base", "server/engine"),
    "client": ("client", "malkus", "server/io/encoding", "server/io/archive"),
}


def main() -> int:
    """Print what is wrong."""
    faults = []
    reasons: dict[str, dict[str, str]] = defaultdict(dict)
    for top in ("server", "client/cli", "client/cpp"):
        for path in sorted([*(ROOT / top).rglob("*.h"), *(ROOT / top).rglob("*.cc")]):
            name = path.relative_to(ROOT)
            text = path.read_text()
            for header in re.findall(r'^#include "((?:server|client|malkus)/.*)"', text, re.M):
                reason = f"{name} includes {header}"
                if Path(header).parent != name.parent:
                    reasons[str(name.parent)][str(Path(header).parent)] = reason
                faults += [
                    f"{reason}, which {folder} may not"
                    for folder, allowed in MAY_INCLUDE.items()
                    if name.is_relative_to(folder) and not header.startswith(allowed)
                ]
    try:
        graphlib.TopologicalSorter(reasons).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        faults += ["a cycle: " + "; ".join(reasons[b][a] for a, b in itertools.pairwise(cycle))]
    print(*faults, sep="\n", end="\n" * bool(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
