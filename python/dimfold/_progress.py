"""The progress bar of a verbose fit."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _core

_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"


@contextmanager
def progress_bar(title: str, threads: int) -> Iterator[_core.Run]:
    """A run that draws its stages on standard error."""
    from tqdm import tqdm

    with tqdm(desc=title, total=1.0, bar_format=_LAYOUT, mininterval=0, miniters=0) as bar:

        def report(stage: str, share: float) -> None:
            if (label := f"{title}: {stage}") != bar.desc:
                bar.set_description_str(label, refresh=False)
                bar.reset()
            bar.update(min(share, 1.0) - bar.n)

        yield _core.Run(threads, report)
        bar.update(1.0 - bar.n)
