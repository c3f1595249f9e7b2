"""Fits a .npy file of rows (t, states...) with PySINDy's defaults, and prints figures as JSON.

Usage: pysindy_peer.py DATA.npy DEGREE ROUNDS
"""

import importlib
import json
import resource
import sys
import time

import numpy as np


def main() -> None:
    pysindy = importlib.import_module("pysindy")  # It lives only in the peer's environment.
    rows = np.load(sys.argv[1])
    t, x = np.ascontiguousarray(rows[:, 0]), np.ascontiguousarray(rows[:, 1:])
    del rows
    names = [f"x{i + 1}" for i in range(x.shape[1])]

    def fit() -> tuple[float, dict[str, dict[str, float]]]:
        library = pysindy.PolynomialLibrary(degree=int(sys.argv[2]))
        start = time.perf_counter()
        model = pysindy.SINDy(feature_library=library).fit(x, t=t, feature_names=names)
        seconds = time.perf_counter() - start
        terms = [term.replace(" ", "*").replace("^", "**") for term in model.get_feature_names()]
        return seconds, {
            name: {term: float(value) for term, value in zip(terms, values) if value}
            for name, values in zip(names, model.coefficients())
        }

    seconds, equations = fit()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    seconds = min([seconds, *(fit()[0] for _ in range(int(sys.argv[3]) - 1))])
    print(json.dumps({"fit_seconds": seconds, "megabytes": megabytes, "equations": equations}))


if __name__ == "__main__":
    main()
