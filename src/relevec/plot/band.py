"""A regression on one feature, with its predictive interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import is_regressor

from relevec.linalg.arrays import Floats
from relevec.plot.display import VECTOR_STYLE, Display, coordinates, like, span, vectors_of


@dataclass(eq=False)
class PredictionBandDisplay(Display):
    """The predictive mean, the band that should hold `coverage` of new rows, and the vectors."""

    grid: Floats
    mean: Floats
    std: Floats
    coverage: float
    rows: tuple[Floats, Floats] | None
    vectors: Floats | None
    name: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        ax: Any = None,
        coverage: float = 0.95,
        grid_resolution: int = 400,
        margin: float = 0.15,
    ) -> Self:
        """Plot a fitted regressor or pipeline over the range of X. With y, draw the rows too."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, got {coverage!r}.")
        if not is_regressor(estimator):
            raise ValueError("This display needs a regressor.")
        points, names = coordinates(X, 1)
        vectors = vectors_of(estimator, X, points)
        grid = span(points[:, 0], margin, grid_resolution)
        mean, std = estimator.predict(like(X, grid[:, None]), return_std=True)
        rows = None if y is None else (points[:, 0], np.ravel(y))
        return cls(grid, mean, std, coverage, rows, vectors, names[0]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        ax, half = self._use(ax), ndtri((1 + self.coverage) / 2) * self.std
        label = f"{100 * self.coverage:g}% interval"
        self.band_ = ax.fill_between(
            self.grid, self.mean - half, self.mean + half, alpha=0.25, label=label
        )
        (self.line_,) = ax.plot(self.grid, self.mean, label="mean")
        if self.rows is not None:
            ax.scatter(*self.rows, s=10, color="0.35")
        if self.vectors is not None:
            # A vector that is among the rows drawn is ringed there, and otherwise on the mean.
            x = self.vectors[:, 0]
            heights = np.interp(x, self.grid, self.mean)
            if self.rows is not None:
                gaps = np.abs(self.rows[0] - x[:, None])
                found = gaps.min(axis=1) <= 1e-9 * np.ptp(self.grid)
                heights[found] = self.rows[1][gaps.argmin(axis=1)[found]]
            label = f"{len(x)} relevance vectors"
            self.vectors_ = ax.scatter(x, heights, label=label, **VECTOR_STYLE)
        ax.legend()
        ax.set(xlabel=self.name, xlim=self.grid[[0, -1]])
        return self
