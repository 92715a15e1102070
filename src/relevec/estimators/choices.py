"""Read an estimator's parameters as the choices that a fit takes."""

from dataclasses import replace
from typing import Any

from relevec.estimators.base import Solver
from relevec.estimators.fitting.learning import KernelChoice
from relevec.estimators.fitting.sparse import SparseSolver, solution_of
from relevec.estimators.inputs import require_choice
from relevec.estimators.model import Fitted
from relevec.estimators.training import Training, learns_widths, make_kernel_for
from relevec.kernels.designs import AnyKernel
from relevec.kernels.kernel import Kernel
from relevec.runtime.arguments import as_count, as_number
from relevec.solvers.kernel_prior.hyperparameters import Hyperparameters
from relevec.solvers.options import Options

SPARSE_SOLVERS = {
    "working_set": Solver(0.1, 2000, ignores=("alpha_init", "alpha_max")),
    "mackay": Solver(1e-2, 10_000, ignores=("n_restarts", "warm_start")),
}


def kernel_choice(
    estimator: Any, training: Training, gamma: Any, earlier: Fitted | None
) -> KernelChoice:
    kernel = make_kernel_for(estimator, training, gamma)
    sparse = estimator._solvers is SPARSE_SOLVERS
    choice = KernelChoice(kernel, learns_widths(estimator, gamma), sparse=sparse)
    if choice.learn and (model := usable(earlier, kernel)) and model.model.amplitude:
        likelihood = next(iter(model.model.likelihoods), None)
        start = Hyperparameters(model.model.centres.kernel, model.model.amplitude, likelihood)
        return replace(choice, earlier=start)
    return choice


def usable(earlier: Fitted | None, kernel: AnyKernel) -> Fitted | None:
    """Return the earlier fit if its kernel is of the same kind as this one."""
    if earlier is None:
        return None
    other = earlier.model.centres.kernel
    if isinstance(kernel, Kernel) and isinstance(other, Kernel):
        return earlier if kernel.name == other.name else None
    return (
        earlier if (kernel is None, callable(kernel)) == (other is None, callable(other)) else None
    )


def sparse_solver(estimator: Any, options: Options, earlier: Fitted | None) -> SparseSolver:
    alpha_init, alpha_max = (
        None
        if getattr(estimator, name) is None
        else as_number(getattr(estimator, name), name, 0, True)
        for name in ("alpha_init", "alpha_max")
    )
    if estimator.solver == "mackay" and options.max_vectors is not None:
        raise ValueError("max_vectors needs solver='working_set'.")
    start = solution_of(earlier.model, earlier.attributes) if earlier else None
    return SparseSolver(estimator.solver, options, alpha_init, alpha_max, start)


def checked_components(n_components: Any) -> Any:
    if isinstance(n_components, str):
        require_choice(n_components, "n_components", ["auto"])
        return n_components
    return None if n_components is None else as_count(n_components, "n_components")
