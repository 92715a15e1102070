"""The text that the estimators' docstrings share, and the decorator that puts it in place.

An entry is a type, and on the following lines a description. Defaults come from the signature.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import cleandoc, signature


@dataclass(frozen=True)
class Topic:
    """What a group of estimators has in common."""

    parameters: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    references: tuple[str, ...] = ()


def documented[Class: type](*topics: Topic) -> Callable[[Class], Class]:
    """Put Parameters, Attributes and References before a class's own Examples.

    Where topics describe the same name, the last one's text is used.
    """

    def decorate(cls: Class) -> Class:
        if cls.__doc__ is None:  # under python -OO
            return cls
        every = (_COMMON, *topics)
        texts = {name: text for topic in every for name, text in topic.parameters.items()}
        attributes = {name: text for topic in every for name, text in topic.attributes.items()}
        parameters = [
            _entry(name, texts[name], f", default={parameter.default!r}")
            for name, parameter in signature(cls).parameters.items()
            if name in texts
        ]
        sources = dict.fromkeys(source for topic in topics for source in topic.references)
        sections = {
            "Parameters": parameters,
            "Attributes": [_entry(*pair) for pair in sorted(attributes.items())],
            "References": [f".. [{k}] {_indented(text, 7)}" for k, text in enumerate(sources, 1)],
        }
        shared = "".join(
            "\n".join([title, "-" * len(title), *entries, "\n"])
            for title, entries in sections.items()
        )
        summary, heading, examples = cleandoc(cls.__doc__).partition("Examples\n---")
        cls.__doc__ = summary + shared + heading + examples
        return cls

    return decorate


def _entry(name: str, text: str, default: str = "") -> str:
    kind, _, description = text.partition("\n")
    return f"{name} : {kind}{default}\n    {_indented(description, 4)}"


def _indented(text: str, depth: int) -> str:
    return ("\n" + " " * depth).join(line.strip() for line in text.splitlines())


_COMMON = Topic(
    parameters={
        "fit_intercept": """bool
            Whether to add a constant to each latent function.""",
        "warm_start": """bool
            Whether `fit` starts from the present model. The rows may differ from those of
            the earlier fit, and the estimator may have been loaded from a file.""",
        "n_threads": """int or None
            The number of threads. None uses all the cores that the process may use. The model
            does not depend on it.""",
        "random_state": """int, RandomState or None
            The seed for sampling rows. With an integer, the same data gives the same model.""",
        "verbose": """bool
            Whether to show progress while fitting.""",
    },
    attributes={
        "dual_coef_": """ndarray of shape (n_functions, n_vectors)
            The weight of each vector. There is one latent function for two classes, and
            otherwise one for each class or target.""",
        "intercept_": """ndarray of shape (n_functions,)
            The constant of each latent function.""",
        "n_features_in_": """int
            The number of features seen by `fit`.""",
        "feature_names_in_": """ndarray of shape (n_features_in_,)
            The names of those features, if X had names that are all strings.""",
    },
)

KERNEL = Topic(
    parameters={
        "kernel": """str or callable
            One of "rbf", "exponential", "matern32", "matern52", "laplacian" and "cauchy", whose
            widths can be learned; one of "linear", "poly", "sigmoid", "epanechnikov",
            "multiquadric" and "gaussian_combination"; "precomputed", if X holds kernel values
            against the training rows; or a function ``k(X, Y)`` that returns a matrix.""",
        "gamma": """{'learn', 'scale', 'auto'}, float or array of shape (n_features,)
            The factor on each feature's term in the kernel: the larger, the narrower the kernel.
            "learn" fits one for each feature, or a shared one if X is sparse, so X needs no
            scaling. It means "scale" with a kernel whose widths cannot be learned, and with the
            solvers "mackay" and "coordinate". "scale" is ``1 / (n_features * X.var())``, and
            "auto" is ``1 / n_features``.""",
        "degree": """float
            The exponent of the kernels "poly" and "epanechnikov".""",
        "coef0": """float
            The constant in the kernels "poly", "sigmoid" and "multiquadric".""",
        "kernel_params": """dict or None
            Keyword arguments for a callable kernel, or ``{"sigmas": (s1, s2, s3)}`` for
            "gaussian_combination".""",
    },
    attributes={
        "gamma_": """ndarray of shape (n_features,), float or None
            The gamma that was used: an array if it was learned on dense X or given as one, and
            None for a precomputed or callable kernel.""",
        "feature_importances_": """ndarray of shape (n_features,)
            Each feature's share of the kernel's distance between training rows. The shares sum
            to 1, and are free of units. It exists only if gamma was learned on dense X.""",
        "coef_": """ndarray of shape (n_functions, n_features)
            The weight of each feature. It exists only with ``kernel="linear"``.""",
    },
)

CLASSIFIER = Topic(
    parameters={
        "class_weight": """dict, 'balanced' or None
            A factor for each label. "balanced" gives all classes the same total. It shifts the
            intercepts, so the probabilities describe a population with the weighted shares.""",
    },
    attributes={
        "classes_": """ndarray of shape (n_classes,)
            The labels, sorted. A class with no weight is among them, with probability 0.""",
    },
)

REGRESSOR = Topic(
    parameters={
        "likelihood": """{'gaussian', 'student', 'heteroscedastic', 'poisson'}
            How y scatters about the function. "student" has heavy tails, and so resists
            outliers. "heteroscedastic" learns how the noise varies with X, and needs a kernel
            whose widths can be learned. "poisson" is for counts, which may be overdispersed:
            y is then the rate, and `sample_weight` the exposure.""",
        "noise_variance": """float or None
            The variance of the noise at a weight of 1, in y's units squared, for the Gaussian
            likelihood. None estimates it, and 0 says that y is deterministic.""",
    },
    attributes={
        "noise_variance_": """float or ndarray of shape (n_targets,)
            The noise variance of a new row, which the error bars include. If the noise varies,
            it is multiplied by a function of X. For counts it is the overdispersion d, where a
            count of mean m has variance m + d m².""",
        "fit_noise_variance_": """float or ndarray of shape (n_targets,)
            The noise variance under which the weights were fitted.""",
    },
)

_SPARSE = Topic(
    parameters={
        "solver": """{'working_set', 'mackay'}
            "working_set" adds and removes vectors in batches, in a time about linear in the
            rows. "mackay" is Tipping's original algorithm, which starts with every candidate
            and prunes, in a time cubic in their number.""",
        "alpha_init": """float or None
            For "mackay", the precision at which each weight's prior starts. None chooses a
            weak prior that suits the scale of the data.""",
        "alpha_max": """float or None
            For "mackay", the precision at which a weight is dropped. None drops it once its
            prior far outweighs the data.""",
        "tol": """float or None
            "working_set" stops when no single move would raise the log evidence by this much,
            and "mackay" when no log precision moves by this much. None means 0.1 and 0.01.""",
        "max_iter": """int or None
            The most iterations, after which the best model so far is kept, with a warning. None
            means 2,000 for "working_set" and 10,000 for "mackay".""",
        "n_restarts": """int
            Search again for a better optimum, until this many tries in a row have failed.""",
        "max_vectors": """int or None
            A hard limit on the vectors of all classes or targets together. The search looks
            for the best training rows within it. It needs ``solver="working_set"``.""",
    },
    attributes={
        "alpha_": """ndarray of shape (n_vectors,) or (n_functions, n_vectors)
            The precision of each weight's prior; infinite where a function does not use it.""",
        "intercept_alpha_": """ndarray of shape (n_functions,)
            The precision of each intercept's prior: 0 if it is flat, and infinite if the
            intercept is absent or fixed. With a kernel that fades with distance, a classifier's
            is positive, and holds the intercept near the log class shares.""",
        "sigma_": """ndarray of shape (n_weights, n_weights)
            The posterior covariance of the intercept, if one is fitted, and then the weights.
            It has a block for each latent function, over the weights that the function uses.""",
        "log_evidence_": """float
            The log marginal likelihood, by Laplace's method unless the noise is Gaussian.""",
        "n_iter_": """int
            The number of iterations that the solver made.""",
    },
    references=(
        """M. E. Tipping, "Sparse Bayesian learning and the relevance vector machine",
        Journal of Machine Learning Research 1, 2001.""",
        """M. E. Tipping and A. C. Faul, "Fast marginal likelihood maximisation for sparse
        Bayesian models", AISTATS, 2003.""",
    ),
)

RVM = Topic(
    _SPARSE.parameters,
    _SPARSE.attributes
    | {
        "relevance_": """ndarray of shape (n_vectors,)
            The indices of the training rows that the model keeps, in increasing order.""",
        "relevance_vectors_": """ndarray or sparse matrix of shape (n_vectors, n_features)
            Those rows; empty for a precomputed kernel.""",
    },
    _SPARSE.references,
)

ARD = Topic(
    _SPARSE.parameters
    | {
        "max_vectors": """int or None
            A hard limit on the features of all classes or targets together. The search looks
            for the best ones within it. It needs ``solver="working_set"``.""",
    },
    _SPARSE.attributes
    | {
        "relevance_": """ndarray of shape (n_vectors,)
            The indices of the features that the model keeps, in increasing order. They are
            what an ARD model has for vectors.""",
        "coef_": """ndarray of shape (n_functions, n_features), or (n_features,) for one target
            The weight of every feature, which is exactly zero outside `relevance_`.""",
        "coef_std_": """ndarray of the shape of coef_
            The posterior standard deviation of each weight, given the features kept.""",
        "feature_importances_": """ndarray of shape (n_features,)
            Each weight's size in posterior standard deviations, as a share of the total. It is
            free of units, and is what scikit-learn's feature selectors rank by.""",
    },
    _SPARSE.references,
)

ARD_REGRESSOR = Topic(
    parameters={
        "likelihood": """{'gaussian', 'student', 'poisson'}
            How y scatters about the function. "student" has heavy tails, and so resists
            outliers. "poisson" is for counts, which may be overdispersed: y is then the rate,
            and `sample_weight` the exposure.""",
    },
    attributes={
        "intercept_": """float or ndarray of shape (n_targets,)
            The constant of each target's linear function.""",
    },
)

_KERNEL_PRIOR = Topic(
    parameters={
        "max_vectors": """int or None
            A hard limit on the vectors of all classes or targets together. They are chosen
            greedily among the training rows, and then moved to where they fit best, if X is
            dense and the kernel is one whose widths can be learned.""",
    },
    attributes={
        "support_": """ndarray of shape (n_vectors,)
            The indices of the training rows that serve as vectors. It does not exist if
            `max_vectors` has moved them.""",
        "support_vectors_": """ndarray or sparse matrix of shape (n_vectors, n_features)
            The points at which the kernel is centred; empty for a precomputed kernel.""",
    },
    references=(
        """C. E. Rasmussen and C. K. I. Williams, "Gaussian Processes for Machine Learning",
        MIT Press, 2006.""",
        """C. K. I. Williams and M. Seeger, "Using the Nyström method to speed up kernel
        machines", Advances in Neural Information Processing Systems 13, 2001.""",
    ),
)

LOGISTIC = Topic(
    _KERNEL_PRIOR.parameters
    | {
        "C": """'learn' or float
            The inverse of the penalty's strength, as in scikit-learn's `LogisticRegression`.
            "learn" chooses it by an approximate leave-one-out loss.""",
        "class_weight": """dict, 'balanced' or None
            A factor for each label. "balanced" gives all classes the same total. With a learned
            C it shifts the intercepts, and otherwise it multiplies each row's loss.""",
        "solver": """{'newton', 'coordinate'}
            "newton" finds the minimum of the penalised loss. "coordinate" makes `max_iter`
            passes of coordinate ascent, with no penalty and no intercept.""",
        "n_components": """'auto', int or None
            The most landmarks, which are the rows that approximate the kernel. None is exact,
            and holds the whole kernel matrix. "auto" is exact while that matrix is of moderate
            size, and beyond that adds landmarks for as long as they lower the loss.""",
        "learning_rate": """float or None
            The step of "coordinate". None gives each row a step that cannot raise the loss.""",
        "tol": """float or None
            Newton's method stops when a step lowers the loss of a row by less than this. None
            means 1e-8.""",
        "max_iter": """int or None
            The most iterations. None means 200 Newton steps, or 100 passes of "coordinate".""",
    },
    _KERNEL_PRIOR.attributes
    | {
        "C_": """float
            The C that was used.""",
        "n_components_": """int or None
            The number of landmarks, or None if the fit is exact.""",
        "n_iter_": _SPARSE.attributes["n_iter_"],
    },
    _KERNEL_PRIOR.references,
)

GAUSSIAN_PROCESS = Topic(
    _KERNEL_PRIOR.parameters
    | {
        "n_components": """'auto', int or None
            The most landmarks, which are the rows that approximate the kernel. None takes all
            that an exact fit needs. "auto" is exact on a few hundred rows, and beyond that adds
            landmarks until what they miss is small beside the noise, or a limit is reached.""",
    },
    _KERNEL_PRIOR.attributes
    | {
        "n_components_": """int
            The number of landmarks.""",
        "signal_variance_": """float or ndarray of shape (n_targets,)
            The factor on the kernel that gives the prior covariance of the latent function.""",
        "log_evidence_": _SPARSE.attributes["log_evidence_"],
    },
    _KERNEL_PRIOR.references,
)

SEARCH = Topic(
    parameters={
        "gammas": """int, list or None
            The values of gamma to try, or how many to choose. Those chosen are multiples of the
            learned widths or, where widths cannot be learned, run from a nearly flat kernel to
            one that covers a few neighbours.""",
        "Cs": """int, list or None
            The values of C to try, or how many to choose over several powers of ten.""",
        "cv": """int, splitter, iterable or None
            The folds, as in `GridSearchCV`. None makes five shuffled folds, stratified for
            classes, which keep the copies of a row together.""",
        "scoring": """str, callable or None
            A scikit-learn scorer. None uses minus the log-loss for classes, minus the squared
            error for Gaussian noise, and otherwise the likelihood's own log density.""",
        "n_jobs": """int or None
            How many folds joblib runs at once. With None, folds of moderate size share
            `n_threads`.""",
        "n_restarts": """int
            For the final model, search again for a better optimum until this many tries in a
            row have failed. The folds make no restarts.""",
    },
    attributes={
        "cv_results_": """dict
            The scores, under the keys of `GridSearchCV`. If the gammas are multiples of the
            learned widths, "gamma_multiple" holds the factors.""",
        "best_params_": """dict
            The point of the grid at which the final model was fitted.""",
        "best_score_": """float
            Its mean score over the folds.""",
    },
)
