"""The examples in the manual run, and its links lead somewhere."""

import doctest
import pkgutil
import re
from importlib import import_module

import pytest

import dimfold
from helpers import TESTS, output_of

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    blocks = EXAMPLE.findall(page.read_text("utf-8"))
    code = "\n".join(["import os, sys; os.chdir(sys.argv[1])", *blocks, "print('done')"])
    assert output_of(code, tmp_path, MPLBACKEND="agg").endswith("done")


def test_docstring_examples_run():
    names = [module.name for module in pkgutil.iter_modules(dimfold.__path__)]
    results = [doctest.testmod(import_module(f"dimfold.{name}")) for name in names]
    assert sum(result.attempted for result in results) > 30
    assert not any(result.failed for result in results)


def test_links_resolve():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_ci_runs_the_readme_command():
    readme = (ROOT / "README.md").read_text("utf-8")
    (command,) = [line for line in readme.splitlines() if line.endswith("-m pytest")]
    ci = ROOT / ".ci" / "run"
    if not ci.exists():
        pytest.skip("the sdist has no CI script")
    assert command in ci.read_text("utf-8")
