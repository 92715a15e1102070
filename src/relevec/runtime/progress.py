"""The progress bar behind `verbose=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called once an iteration, with the figures to show as keyword arguments.
Report = Callable[..., None]


def silent(**figures: float) -> None:
    """Report nothing."""


@contextmanager
def progress(title: str, verbose: bool) -> Iterator[Report]:
    if not verbose:
        yield silent
        return
    from tqdm.auto import tqdm  # slow to import

    with tqdm(desc=title) as bar:

        def report(**figures: float) -> None:
            bar.set_postfix({name: f"{x:.6g}" for name, x in figures.items()}, refresh=False)
            bar.update()

        yield report
