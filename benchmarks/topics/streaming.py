"""Peak memory while the CLI writes 100 million rows as CSV, against that for one million."""

import time
from collections.abc import Iterator

from benchmarks.harness import MALKUS, Row, peak_megabytes, serve

# A tenth of either process is a fraction of a byte for each row.
AT_MOST = 1.1


def stream(rows: int) -> tuple[float, float, float]:
    """Return the client's and the server's peak memory, and the time taken."""
    with serve() as server:
        options = [f"--dt={5000 / rows}", "--server", server.address, "-o", "/dev/null"]
        start = time.perf_counter()
        client = peak_megabytes(MALKUS, "simulate", "waterwheel", *options)
        return client, server.peak_megabytes(), time.perf_counter() - start


def measure() -> Iterator[Row]:
    short_client, short_server, _ = stream(10**6)
    client, server, seconds = stream(10**8)
    note = f"{100 / seconds:.1f} million rows of 4 columns a second"
    yield Row("client's memory", client, short_client, "MB", AT_MOST, note)
    yield Row("server's memory", server, short_server, "MB", AT_MOST)
