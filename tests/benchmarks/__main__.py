"""Run the named benchmarks, or all of them."""

import argparse
import importlib
from pathlib import Path

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def run(name, toy):
    importlib.import_module(f"tests.benchmarks.bench_{name}").run(toy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--toy", action="store_true", help="tiny inputs, to check that they run")
    arguments = parser.parse_args()
    for name in arguments.names or NAMES:
        run(name, arguments.toy)
