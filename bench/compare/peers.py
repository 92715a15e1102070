"""The peers, each at its defaults but for the kernel width."""

import dlib
import fastrvm
import numpy as np
import sklearn_rvm
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC


class Dlib:
    def __init__(self, gamma):
        self.gamma = gamma

    def fit(self, X, y):
        trainer = dlib.rvm_trainer_radial_basis()
        trainer.gamma = self.gamma
        rows = dlib.vectors([dlib.vector(row) for row in X.tolist()])
        self.function = trainer.train(rows, dlib.array((2.0 * y - 1).tolist()))
        self.relevance_ = list(self.function.alpha)
        return self

    def predict_proba(self, X):
        chance = expit([self.function(dlib.vector(row)) for row in X.tolist()])
        return np.c_[1 - chance, chance]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def calibrated_svc(gamma):
    return CalibratedClassifierCV(SVC(gamma=gamma), ensemble=False)


def fast_rvc(gamma):
    return fastrvm.RVC(gamma=gamma, fit_intercept=True)


def fast_rvr(gamma):
    return fastrvm.RVR(gamma=gamma, fit_intercept=True)


def em_rvc(gamma):
    return sklearn_rvm.EMRVC(kernel="rbf", gamma=gamma)


def em_rvr(gamma):
    return sklearn_rvm.EMRVR(kernel="rbf", gamma=gamma)
