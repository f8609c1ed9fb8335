"""How long a PDF takes to read, beside the reader of the first release, which took only its plain text layer.

With a folder of PDFs, also how many of that reader's words are still read, and how many are marked as struck.

    .venv/bin/python -m benchmarks.reading [FOLDER]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from hemicycle.core.marks import StandingText
from hemicycle.core.text import normalised
from tests.documents.samples import pdf

RELEASE = "0fa6bd1"
PAGES = (300, 3000)
_ROOT = Path(__file__).parent.parent
_READ = """
import importlib, json, sys, time
times = []
for _ in range(int(sys.argv[2])):
    began = time.perf_counter()
    document = importlib.import_module(sys.argv[3]).read_bytes("a.pdf", open(sys.argv[1], "rb").read())
    times.append(time.perf_counter() - began)
print(json.dumps({"first": times[0], "again": min(times), "text": document.text, "pages": len(document.page_starts)}))
"""


def read(source: Path, file: Path, times: int) -> dict[str, Any]:
    """In a new process. The first reading includes the imports and the start of the child."""
    package = "documents" if (source / "hemicycle/documents").is_dir() else "evidence.documents"
    command = [sys.executable, "-c", _READ, str(file), str(times), f"hemicycle.{package}.reading"]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}))


def words(text: str) -> Counter[str]:
    """Runs of letters or of digits, with raised figures brought down."""
    return Counter(re.findall(r"[^\W\d_]+|\d+", normalised("NFKD", text)))


def compare(before: Path, file: Path, times: int = 4) -> float:
    old, new = read(before, file, times), read(_ROOT / "src", file, times)
    kept = (words(old["text"]) & words(new["text"])).total() / words(old["text"]).total()
    ratios = "  ".join(f"{key} {new[key]:5.2f} s, {new[key] / old[key]:.1f} times" for key in ("first", "again"))
    struck = len(StandingText(new["text"]).marks)
    print(f"{file.name[:28]:28} {new['pages']:5} p.  {ratios}  words kept {kept:.2%}  struck {struck}", flush=True)
    return float(new["again"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=_ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=work, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", work, _ROOT / "src"], check=True)
        times = []
        for count in PAGES:
            line = "Clause {}.{}: each party performs its duties with the usual care."
            pages = ["\n".join(line.format(page, at) for at in range(24)) for page in range(count)]
            (file := work / f"{count}-pages.pdf").write_bytes(pdf(pages))
            times.append(compare(work / "src", file))
        print(f"{PAGES[1] // PAGES[0]} times the pages take {times[1] / times[0]:.1f} times as long.")
        for file in sorted(Path(sys.argv[1]).glob("*.pdf")) if sys.argv[1:] else ():
            compare(work / "src", file, 2)


if __name__ == "__main__":
    main()
