"""Rows in parts, which may lie anywhere, and the one sum that solvers ask of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from relevec.kernels.centres import Centres
from relevec.linalg._design import AffineDesign, StoredDesign
from relevec.linalg.arrays import Floats, Matrix, blocks
from relevec.posterior._newton import summed_terms
from relevec.posterior.likelihoods.interface import Likelihood
from relevec.posterior.observations import Observations
from relevec.runtime.buffers import work_array

type Part = tuple[Matrix, Any, Floats]  # X, y and the sample weights, all checked
type Job = Callable[[Matrix, Any, Floats], tuple[Any, ...]]


class Shards(ABC):
    n_rows: int

    @abstractmethod
    def map(self, job: Job) -> Iterable[tuple[Any, ...]]:
        """Run the job on every part, in one round, and return the results in the parts' order."""

    def total(self, job: Job) -> tuple[Any, ...]:
        return tuple(map(sum, zip(*self.map(job), strict=True)))


class LocalShards(Shards):
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.n_rows = parts, sum(len(weights) for _, _, weights in parts)

    def map(self, job: Job) -> Iterable[tuple[Any, ...]]:
        return [job(*part) for part in self.parts]


@dataclass(frozen=True, eq=False)
class Columns:
    """[1, (φ − shift) × scale], on any rows."""

    centres: Centres
    shift: Floats
    scale: Floats


@dataclass(frozen=True, eq=False)
class AllRows:
    """`encode` turns a part's rows that have weight into observations with no offset."""

    shards: Shards
    encode: Callable[[Matrix, Any, Floats], Observations]
    sample: Observations  # those of a fit's own rows, reweighted to stand for all

    def sums(
        self, columns: Columns, weights: Floats, likelihoods: Sequence[Likelihood]
    ) -> tuple[float, Floats]:
        """Return the loss of the functions with these weights, and each one's Φ'r.

        Outputs that are not coupled have a likelihood each.
        """
        job = partial(_sums, self.encode, columns, weights, tuple(likelihoods))
        loss, slopes = self.shards.total(job)
        return float(loss), slopes


def _sums(
    encode: Callable[[Matrix, Any, Floats], Observations],
    columns: Columns,
    weights: Floats,
    likelihoods: tuple[Likelihood, ...],
    X: Matrix,
    y: Any,
    sample_weight: Floats,
) -> tuple[float, Floats]:
    loss, slopes = 0.0, np.zeros(weights.shape)
    # Compiled terms take each tile as it is made. Other terms need the block's columns twice.
    compiled = likelihoods[0].compiled if len(weights) == 1 else None
    width = max(X.shape[1] if compiled else weights.shape[1], 32)
    for part in blocks(len(sample_weight), width, 2**21):
        block = X[part], y[part], sample_weight[part]
        if not (heeded := block[2] > 0).all():
            block = block[0][heeded], block[1][heeded], block[2][heeded]
        if not len(block[2]):
            continue
        given, raw = encode(*block), columns.centres.design(block[0])
        source = AffineDesign(raw, columns.shift, columns.scale, True, flush=True)
        if compiled:
            factors = given.weights * likelihoods[0].precision
            sums = summed_terms(source, compiled, weights[0], given.targets[0], factors)
            loss, slopes = loss + sums[0], slopes + sums[1]
            continue
        design = StoredDesign(source.write(work_array((source.n_columns, source.n_rows))))
        latent = design.combine(weights)
        if given.likelihood.couples_outputs:
            expansions = [given.expand(latent)]
        else:
            pairs = enumerate(likelihoods)
            expansions = [
                given.output(k).under(each).expand(latent[k : k + 1]) for k, each in pairs
            ]
        loss += sum(expansion.loss for expansion in expansions)
        slopes += design.correlate(np.vstack([expansion.residual for expansion in expansions]))
    return loss, slopes
