"""Run benchmarks by name and print Markdown tables: python benchmarks/run.py [NAME ...]"""

import importlib
import logging
import sys
import warnings

NAMES = (
    "peers",
    "cold",
    "models",
    "real",
    "questions",
    "wide",
    "p_values",
    "refits",
    "scale",
    "growth",
    "rankings",
    "calibration",
    "intervals",
    "conformance",
    "subgroups",
    "files",
)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    chosen = sys.argv[1:] or ["peers", "cold"]
    if unknown := set(chosen) - {*NAMES}:
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    for name in chosen:
        importlib.import_module(name).main()
