"""The prior over which columns are active, as a price in nats that each must add to stay."""

from dataclasses import dataclass

import numpy as np

from relevec.linalg.arrays import Floats, Indices
from relevec.solvers.rows.function import Function, all_columns
from relevec.solvers.rows.local import Rows


@dataclass(frozen=True)
class Prior:
    intercept_precision: float = 0.0  # 0 is a flat prior
    max_vectors: int | None = None  # over all outputs
    price: float = 0.05  # it removes the many columns that do nothing
    surcharge: float = 0.25  # with several outputs, on a column that no other has paid for
    flat_rows: int = 5120  # beyond these the price grows with the rows, as the evidence does
    keeps_small_classes: bool = False  # see few_rows.py
    crowding: bool = False  # whether `crowding_price` is charged too

    def next_price(self, n_active: Floats, rows: Rows) -> Floats:
        """Return what one more column costs a function that has this many."""
        if rows.columns_are_rows:
            price = np.full(n_active.shape, self.price * max(1, rows.n_rows / self.flat_rows))
        else:
            # Among thousands of features some fit by chance: charge the odds against one more.
            odds = np.maximum(rows.n_candidates - n_active - 1, 1) / (n_active + 1)
            price = np.maximum(self.price, np.log(odds))
        return price + self.crowding * crowding_price(n_active, rows.count)

    def objective(self, functions: list[Function], rows: Rows) -> float:
        """Return the log evidence, less the price of the columns."""
        own = sum(self.next_price(np.arange(len(f.columns)) * 1.0, rows).sum() for f in functions)
        shared = self.surcharge * len(all_columns(functions)) * (len(functions) > 1)
        return rows.log_evidence(functions) - float(own + shared)


def crowding_price(n_active: Floats, count: float) -> Floats:
    """What a weight costs beyond AIC when the noise is estimated (Hurvich and Tsai 1989).

    Without it each column lowers the noise, which admits another, until the model interpolates.
    """
    return (count / np.maximum(count - n_active, 1e-3 * count)) ** 2 - 1


class Prices:
    """What function k pays, with the other functions as they are."""

    def __init__(self, prior: Prior, rows: Rows, functions: list[Function], k: int) -> None:
        self._prior, self._rows, others = prior, rows, functions[:k] + functions[k + 1 :]
        self._ladder = prior.next_price(np.arange(2.0 * len(functions[k].columns) + 1024), rows)
        self._surcharges = np.full(rows.n_candidates, prior.surcharge * bool(others))
        self.room = np.inf  # for more columns
        if prior.max_vectors is not None:
            self.room = prior.max_vectors - len(all_columns(functions))
            if self.room <= 0:  # only columns that are paid for may still be taken up
                own = self._surcharges[functions[k].columns]
                self._surcharges[:], self.room = np.inf, np.inf
                self._surcharges[functions[k].columns] = own
        for other in others:
            self._surcharges[other.columns] = 0

    def each(self, candidates: Indices, n_active: int) -> Floats:
        return self._ladder[min(n_active, len(self._ladder) - 1)] + self._surcharges[candidates]

    def total(self, columns: Indices) -> float:
        return float(self._ladder[: len(columns)].sum() + self._surcharges[columns].sum())
