"""RVC beside a calibrated SVC, on the Wisconsin breast cancer data that scikit-learn ships."""

import time

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from relevec import RVC

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

print("model  accuracy  log-loss  vectors  fit ms")
for name, model in (("RVC", RVC()), ("SVC", CalibratedClassifierCV(SVC(), ensemble=False))):
    model.fit(X_train, y_train)  # the first call also loads libraries
    start = time.perf_counter()
    model.fit(X_train, y_train)
    elapsed = 1e3 * (time.perf_counter() - start)
    vectors = (
        model.relevance_ if name == "RVC" else model.calibrated_classifiers_[0].estimator.support_
    )
    loss = log_loss(y_test, model.predict_proba(X_test))
    accuracy = model.score(X_test, y_test)
    print(f"{name:5}  {accuracy:8.3f}  {loss:8.3f}  {len(vectors):7}  {elapsed:6.1f}")
