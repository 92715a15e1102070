"""The scikit-learn estimators: validation, label encoding and fitted state."""
