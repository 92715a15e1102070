"""A rare class: keep the true probabilities and lower the threshold, or weight the classes."""

from sklearn.datasets import make_classification
from sklearn.metrics import precision_score, recall_score

from relevec import RVC

X, y = make_classification(8000, 6, n_informative=4, weights=[0.97], random_state=0)
X_train, X_test, y_train, y_test = X[:2000], X[2000:], y[:2000], y[2000:]

chance = RVC().fit(X_train, y_train).predict_proba(X_test)[:, 1]
print(f"mean probability {chance.mean():.3f}, true share {y_test.mean():.3f}")

decisions = {
    "threshold 0.5": chance > 0.5,
    "threshold at the base rate": chance > y_train.mean(),
    "class_weight='balanced'": RVC(class_weight="balanced").fit(X_train, y_train).predict(X_test),
}
for name, found in decisions.items():
    recall, precision = recall_score(y_test, found), precision_score(y_test, found)
    print(f"{name:27} recall {recall:.2f}, precision {precision:.2f}")
