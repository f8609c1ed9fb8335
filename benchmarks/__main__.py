"""Measures the engine against a simulated provider on loopback. docs/figures.md gives the method."""

import argparse
import compileall
from importlib import import_module

import hemicycle
from hemicycle.server.listening import allow_more_open_files

PARTS = ["one_debate", "peers", "load", "growth", "batches", "dashboard"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; all by default")
parts = parser.parse_args().parts or PARTS
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}; choose among {', '.join(PARTS)}")
allow_more_open_files()
# As pip does for an installed copy. Under PYTHONDONTWRITEBYTECODE each start would compile the sources again.
compileall.compile_dir(hemicycle.__path__[0], quiet=1)
for part in parts:
    module = import_module(f"benchmarks.{part}")
    print(module.__doc__)
    module.main()
