"""Quantile regression problems that defeat careless solvers, and a linear program to judge them."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def _normal(rng, n, p):
    return rng.normal(size=(n, p))


def _dummies(rng, n, p, rare=False):
    shares = 0.35 ** np.arange(p + 1) if rare else np.ones(p + 1)
    codes = rng.choice(p + 1, n, p=shares / shares.sum())
    codes[: p + 1] = np.arange(p + 1)
    return np.eye(p + 1)[codes, 1:]


def _leverage_outliers(rng, n, p):
    x = _normal(rng, n, p)
    x[rng.integers(n, size=2)] *= 10.0 ** rng.integers(2, 7)
    return x


def _raw_polynomial(rng, n, p):
    x = rng.uniform(0, 1, n) * 10.0 ** rng.integers(0, 4) + rng.choice([0, 1, 10])
    return x[:, None] ** np.arange(1, min(p, 3) + 1)


DESIGNS = {
    "normal": _normal,
    "skewed": lambda rng, n, p: np.exp(1.5 * _normal(rng, n, p)),
    "correlated": lambda rng, n, p: _normal(rng, n, 1) + 1e-4 * _normal(rng, n, p),
    "integers": lambda rng, n, p: rng.integers(0, 4, (n, p)).astype(float),
    "binary": lambda rng, n, p: (rng.random((n, p)) < 0.3).astype(float),
    "dummies": _dummies,
    "rare categories": lambda rng, n, p: _dummies(rng, n, p, rare=True),
    "rare and numeric": lambda rng, n, p: np.c_[_normal(rng, n, 1), _dummies(rng, n, p - 1, True)],
    "leverage outliers": _leverage_outliers,
    "raw polynomial": _raw_polynomial,
    "shifted": lambda rng, n, p: rng.integers(0, 50, (n, p)) + 20_000.0,
}
RESPONSES = {
    "normal": lambda rng, signal: signal + rng.normal(size=len(signal)),
    "cauchy": lambda rng, signal: signal + rng.standard_cauchy(len(signal)),
    "spreading": lambda rng, signal: np.exp(np.tanh(signal) * 2) * rng.normal(size=len(signal)),
    "counts": lambda rng, signal: rng.poisson(2 + np.tanh(signal)).astype(float),
    "mostly zero": lambda rng, signal: rng.poisson(0.15, len(signal)).astype(float),
    "rounded": lambda rng, signal: np.round(signal + rng.normal(size=len(signal)), 1),
    "mostly exact": lambda rng, signal: signal + rng.integers(-3, 4, len(signal)) // 3,
}
ARRANGEMENTS = ("shuffled", "sorted by y", "sorted by group", "duplicated")
LEVELS = (0.001, 0.01, 0.1, 0.25, 1 / 3, 0.5, 0.75, 0.9, 0.999)


def make_problem(seed, design, response, arrangement, n, p, weighted):
    """Return exog (with an intercept and about `p` more columns), endog and weights."""
    rng = np.random.default_rng(seed)
    x = DESIGNS[design](rng, max(n, p + 2), p)
    standard = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)
    y = RESPONSES[response](rng, standard @ rng.normal(size=x.shape[1]))
    rows = {
        "shuffled": np.arange(len(y)),
        "sorted by y": np.argsort(y),
        "sorted by group": np.lexsort(x.T),
        "duplicated": np.arange(len(y)) % max(len(y) // 5, p + 2),
    }[arrangement]
    weights = rng.lognormal(0, 1.5, len(y)) if weighted else np.ones(len(y))
    return np.c_[np.ones(len(y)), x[rows]], y[rows], weights


def random_problem(seed, sizes, widths=(1, 2, 3, 5, 8, 15)):
    """Return a description, exog, endog, weights and a level, all drawn from one seed."""
    rng = np.random.default_rng(seed)
    kind = [str(rng.choice(list(choices))) for choices in (DESIGNS, RESPONSES, ARRANGEMENTS)]
    shape = int(rng.choice(sizes)), int(rng.choice(widths)), rng.random() < 0.3
    return (*kind, *shape), *make_problem(seed, *kind, *shape), float(rng.choice(LEVELS))


def check_loss(exog, endog, weights, q, coefficients):
    residuals = endog - exog.astype(np.longdouble) @ coefficients
    return float(weights @ (residuals * (q - (residuals < 0))))


def linear_program_loss(exog, endog, weights, q):
    """Return the check loss at HiGHS's optimum, found from the dual on an orthonormal design."""
    centred = np.c_[exog[:, 0], exog[:, 1:] - np.median(exog[:, 1:], axis=0)]
    left, singular, _ = np.linalg.svd(
        centred / (np.abs(centred).max(axis=0) + 1e-300), full_matrices=False
    )
    basis = left[:, singular > 1e-12 * singular[0]] * np.sqrt(len(endog))
    for method in ("highs-ds", "highs-ipm"):
        result = linprog(
            -endog,
            A_eq=sparse.csr_array(basis.T),
            b_eq=np.zeros(basis.shape[1]),
            bounds=np.c_[(q - 1) * weights, q * weights],
            method=method,
            options={
                "presolve": False,
                "primal_feasibility_tolerance": 1e-10,
                "dual_feasibility_tolerance": 1e-10,
            },
        )
        if result.success:
            return check_loss(basis, endog, weights, q, -result.eqlin.marginals)
    raise AssertionError(f"HiGHS failed: {result.message}")


def excess_loss(exog, endog, weights, q, coefficients, best=None):
    """Return how far the loss is above the linear program's, relative to that loss.

    Rounding the coefficients to floats moves every fitted value, which is allowed for. It matters
    only where the optimal loss is nearly zero.
    """
    if best is None:
        best = linear_program_loss(exog, endog, weights, q)
    rounding = 2.0**-52 * weights @ (np.abs(exog) @ np.abs(coefficients))
    return (check_loss(exog, endog, weights, q, coefficients) - best - rounding) / (best + 1e-300)
