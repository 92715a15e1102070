"""What every classifier does with its model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from relevec.estimators.base import Estimator
from relevec.estimators.dispatch import row_by_row
from relevec.estimators.fitting.problem import Problem, class_problem
from relevec.estimators.inputs import encode_labels, weigh_classes
from relevec.estimators.model import Fitted
from relevec.estimators.training import Training
from relevec.linalg.arrays import Floats, Indices, Matrix
from relevec.posterior.moderation import log_probabilities
from relevec.runtime.threads import threads
from relevec.solvers.options import Options

_IMPOSSIBLE = 750.0  # a gap between scores whose exponential rounds to zero


class Classifier(ClassifierMixin, Estimator):
    class_weight: Any
    classes_: NDArray[Any]

    def _training(self, X: Matrix, y: NDArray[Any], sample_weight: Floats) -> Training:
        classes, codes = encode_labels(y)
        places, factors = self._weighed(classes, np.bincount(codes, sample_weight).astype(float))
        weights, modelled = sample_weight * factors[codes], np.flatnonzero(places >= 0)
        return Training(X, places[codes], sample_weight, weights, classes, modelled)

    def _weighed(self, classes: NDArray[Any], totals: Floats) -> tuple[Indices, Floats]:
        """Return each class's place among those that have weight, or −1, and its factor."""
        factors = weigh_classes(self.class_weight, classes, totals)
        present = totals * factors > 0
        if len(classes) < 2:
            raise ValueError("y has only one class, and at least two are needed.")
        if not present.any():
            raise ValueError("class_weight is zero for every class that has any sample_weight.")
        return np.where(present, np.cumsum(present) - 1, -1), factors

    def _problem(self, training: Training, options: Options) -> Problem:
        return class_problem(training, as_evidence=True, intercept=options.intercept)

    def _adopt(self, fitted: Fitted, training: Training, options: Options) -> None:
        model = replace(fitted.model, modelled=training.modelled)
        attributes = fitted.attributes | {"classes_": training.labels}
        super()._adopt(replace(fitted, model=model, attributes=attributes), training, options)

    @property
    def _modelled(self) -> Indices:
        modelled = self._model.modelled
        return np.arange(len(self.classes_)) if modelled is None else modelled

    def _log_proba(self, X: Matrix) -> Floats:
        modelled = self._modelled
        known = log_probabilities(self._model.logits(X), len(modelled))
        if len(modelled) == len(self.classes_):
            return known
        log_proba = np.full((len(known), len(self.classes_)), -np.inf)
        log_proba[:, modelled] = known
        return log_proba

    @row_by_row
    def decision_function(self, X: Matrix) -> Floats:
        """Return the log-odds of the second class, or scores whose softmax is `predict_proba`.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The new rows.

        Returns
        -------
        scores : array of shape (n_samples,) for two classes, else (n_samples, n_classes)
            They are finite even for a class that had no weight.
        """
        with threads(self.n_threads):
            _, X = self._checked(X)
            if len(self._modelled) == len(self.classes_):
                scores = self._model.logits(X)
                return scores[0] if len(scores) == 1 else np.ascontiguousarray(scores.T)
            scores = self._log_proba(X)
        # Ensembles and calibrators need finite scores, even for a class that had no weight.
        floor = scores[:, self._modelled].min(axis=1, keepdims=True) - _IMPOSSIBLE
        scores = np.maximum(scores, floor)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @row_by_row
    def predict_log_proba(self, X: Matrix) -> Floats:
        """Return the logarithm of `predict_proba`, exact even where that rounds to zero.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The new rows.

        Returns
        -------
        log_proba : array of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        with threads(self.n_threads):
            return self._log_proba(self._checked(X)[1])

    @row_by_row
    def predict_proba(self, X: Matrix) -> Floats:
        """Return each class's probability.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The new rows.

        Returns
        -------
        proba : array of shape (n_samples, n_classes)
            The columns are in the order of `classes_`, and each row sums to 1.
        """
        with threads(self.n_threads):
            return np.exp(self._log_proba(self._checked(X)[1]))

    @row_by_row
    def predict(self, X: Matrix) -> NDArray[Any]:
        """Return the most probable class.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The new rows.

        Returns
        -------
        labels : array of shape (n_samples,)
            Entries of `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def score(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the rows whose class is predicted correctly.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            The new rows.
        y : array of shape (n_samples,)
            Their true labels.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts.

        Returns
        -------
        accuracy : float
            A number from 0 to 1.
        """
        return self._scored(super().score, X, y, sample_weight)
