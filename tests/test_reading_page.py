"""The page "Reading a fit" is what its script makes."""

import re

from helpers import TESTS, python

DOCS = TESTS.parent / "docs"


def test_the_page_is_current(tmp_path):
    result = python(DOCS / "examples" / "reading_a_fit.py", tmp_path)
    assert result.returncode == 0, result.stderr
    page = (tmp_path / "reading-a-fit.md").read_text(encoding="utf-8")
    assert page == (DOCS / "reading-a-fit.md").read_text(encoding="utf-8")
    assert "PCA separates them: False\nKernelPCA separates them: True" in page
    noisy, denoised = map(float, re.findall(r"mean squared error (\d+\.\d)", page))
    assert denoised < 0.6 * noisy
    pictures = re.findall(r"\((images/.*)\)", page)
    assert len(pictures) == 3
    for name in pictures:
        assert (tmp_path / name).stat().st_size > 2000
        assert (DOCS / name).stat().st_size < 30_000
