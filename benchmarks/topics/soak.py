"""Memory after 100,000 mixed requests over 5,000 models, against that once the cache had filled."""

import json
import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SERVICE_LOAD, Row, Server, run, serve

# About 600 of the models fit, so the cache has turned over by the first reading.
CACHE_BYTES = 16 << 20
FILLED, REQUESTS = 20_000, 100_000


def settled_megabytes(server: Server) -> float:
    """Return the memory of the server and its helpers, once it has given back what is free."""
    time.sleep(3)
    total = 0
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            text = status.read_text()
        except OSError:
            continue
        if re.search(rf"^P?Pid:\s*{server.pid}$", text, re.MULTILINE):
            total += int(re.findall(r"RssAnon:\s*(\d+)", text)[0])
    return total / 1000


def measure() -> Iterator[Row]:
    with serve("--workers", "2", "--cache-bytes", str(CACHE_BYTES)) as server:
        run(SERVICE_LOAD, "mixed", server.address, 0, FILLED)
        filled = settled_megabytes(server)
        done = json.loads(run(SERVICE_LOAD, "mixed", server.address, FILLED, REQUESTS).stdout)
        note = f"{(REQUESTS - FILLED) / done['seconds']:.0f} requests a second"
        yield Row("server and helpers", settled_megabytes(server), filled, "MB", 1.1, note)
