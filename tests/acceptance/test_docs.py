"""Each page's Python samples are one module: it must import, and its tests must pass."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def test_every_sample_runs(tmp_path):
    for page in PAGES:
        if samples := SAMPLE.findall(page.read_text()):
            (tmp_path / f"test_{page.stem.replace('-', '_')}.py").write_text("\n\n".join(samples))
    (tmp_path / "pytest.ini").write_text(f"[pytest]\nasyncio_mode = auto\npythonpath = {ROOT}\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


API = (ROOT / "docs" / "api.md").read_text()


@pytest.mark.parametrize("name", re.findall(r"^(?:## |\| )`(swfkit[\w.]*)`", API, re.MULTILINE))
def test_the_reference_has_each_public_name_and_each_has_a_docstring(name):
    module = importlib.import_module(name)
    assert [each for each in module.__all__ if f"`{each}`" not in API] == []
    for public in (getattr(module, each) for each in module.__all__):
        if inspect.isclass(public) or inspect.isfunction(public):
            methods = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
            ours = [method for key, method in methods if key[0] != "_" and "swfkit" in method.__module__]
            assert [each.__qualname__ for each in (public, *ours) if not inspect.getdoc(each)] == []
