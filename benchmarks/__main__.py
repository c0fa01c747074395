import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import SHARED

NAMES = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef main(" in path.read_text(encoding="utf-8")
]

if not SHARED.is_dir():
    sys.exit(f"The benchmarks read their baseline and data from {SHARED}, which is not there.")
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
cache = tempfile.TemporaryDirectory()  # so that a first call really compiles
os.environ["KAMIN_CACHE"] = cache.name
for given in sys.argv[1:] or NAMES:
    name, *parts = given.split(":")  # features:map:em runs some rows only
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    module.main(*parts)
