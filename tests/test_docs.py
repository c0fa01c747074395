"""The manual's Python examples run, and its list of usual names is the code's."""

import re
from pathlib import Path

import pytest

from kamin.data.roles import USUAL_NAMES

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("page", sorted(name for name in PAGES if "```python" in PAGES[name]))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGES[page], re.S):
        exec(example, names)
    assert "log_lik" in names["table"]


@pytest.mark.parametrize("role", USUAL_NAMES)
def test_usual_names_are_documented(role):
    row = next(line for line in PAGES["reading.md"].splitlines() if line.startswith(f"| `{role}`"))
    assert row.split("|")[3].strip() == ", ".join(USUAL_NAMES[role].split())
