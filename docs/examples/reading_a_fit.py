"""Makes the page "Reading a fit" and its pictures: ``python reading_a_fit.py [FOLDER]``.

Each example on the page is the code that ran, followed by what it printed or drew. It needs
matplotlib, and scikit-learn for the digits.
"""

import io
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image

TEMPLATE = Path(__file__).with_suffix(".md.in")
EXAMPLE = re.compile(r"(```python\n(.*?)```\n)(?:\n!\[[^\]]*\]\(([^)]*)\)\n)?", re.DOTALL)


def save_picture(path: Path) -> None:
    """The current figure, with a palette, which keeps the file small."""
    buffer = io.BytesIO()
    pyplot.savefig(buffer, format="png", dpi=90)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    picture.save(path, optimize=True)


def make_page(folder: Path) -> None:
    names: dict[str, object] = {}

    def run(example: re.Match[str]) -> str:
        block, code, picture = example.groups()
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        if picture:
            save_picture(folder / picture)
        pyplot.close("all")
        output = f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else ""
        return block + output + example[0].removeprefix(block)

    page = EXAMPLE.sub(run, TEMPLATE.read_text(encoding="utf-8"))
    (folder / "reading-a-fit.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    matplotlib.use("agg")
    make_page(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1])
