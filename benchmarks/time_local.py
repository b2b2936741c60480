"""Local quantiles beside scikit-learn, and the dependence map beside KDEpy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from KDEpy import FFTKDE
from sklearn.neighbors import NearestNeighbors
from statsmodels.nonparametric.smoothers_lowess import lowess

import qreg_toolkit as qt

from .harness import Timing, best_time, run_r

LEVELS = (0.05, 0.5, 0.95)


def simulate(n: int, n_predictors: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((n, n_predictors))).add_prefix("x")
    return data.assign(y=np.sin(6 * data.x0) + (0.5 + data.x0) * rng.normal(size=n))


def time_quantiles(
    n: int, n_queries: int, k: int, n_predictors: int, target: float | None
) -> Timing:
    """Time the fit and the prediction together, on both sides."""
    data, new = simulate(n, n_predictors, 0), simulate(n_queries, n_predictors, 1)
    points, queries = (frame.drop(columns="y").to_numpy() for frame in (data, new))
    points, queries, y = (
        points / points.std(axis=0),
        queries / points.std(axis=0),
        data.y.to_numpy(),
    )

    def peer() -> np.ndarray:
        near = (
            NearestNeighbors(n_neighbors=k).fit(points).kneighbors(queries, return_distance=False)
        )
        return np.quantile(y[near], LEVELS, axis=1, method="inverted_cdf").T

    def ours() -> pd.DataFrame:
        return qt.local("y ~ .", data, k=k).fit().predict_quantiles(new, LEVELS)

    ours()
    (seconds, answer), (peer_seconds, expected) = best_time(ours), best_time(peer)
    np.testing.assert_array_equal(answer, expected)
    work = f"{k}-neighbour quantiles, {n:,} × {n_predictors}, {n_queries:,} queries"
    return Timing(work, seconds, "scikit-learn and np.quantile", peer_seconds, target)


def time_loess(n: int, k: int) -> Timing:
    data = simulate(n, 1, 0)

    def ours() -> pd.Series:
        return qt.local("y ~ x0", data, k=k, kernel="tricube", degree=1).fit().predict()

    ours()
    seconds, answer = best_time(ours)
    peer_seconds, expected = best_time(
        lambda: lowess(data.y, data.x0, k / n, 0, return_sorted=False)
    )
    np.testing.assert_allclose(answer, expected, atol=1e-8)
    return Timing(
        f"local linear mean, {n:,} rows, k = {k}", seconds, "statsmodels lowess", peer_seconds, 2
    )


def time_local_lines(n: int, n_queries: int, k: int) -> Timing:
    """R is handed each query's neighbours, and solves them at its lowest level."""
    data, new = simulate(n, 1, 0), simulate(n_queries, 1, 1)
    near = NearestNeighbors(n_neighbors=k).fit(data[["x0"]]).kneighbors(new[["x0"]])[1]
    seconds, answer = best_time(
        lambda: qt.local("y ~ x0", data, k=k, degree=1).fit().predict_quantiles(new, LEVELS)
    )
    peer_seconds, expected = run_r(
        """library(quantreg)
        at_query <- function(i) {
          design <- cbind(1, x[near[i, ]] - at[i]); values <- y[near[i, ]]
          sort(sapply(levels, function(q) rq.fit.br(design, values, q)$coefficients[1]))
        }
        list(best_time(found <- t(sapply(seq_along(at), at_query))), found)""",
        x=data.x0,
        y=data.y,
        at=new.x0,
        near=near + 1,
        levels=LEVELS,
    )
    np.testing.assert_allclose(answer, expected, atol=1e-8)
    work = f"local linear quantiles, {n:,} rows, k = {k}, {n_queries:,} queries"
    return Timing(work, seconds, "R rq.fit.br, given the neighbours", peer_seconds, 2)


def time_map(n: int, scale: str) -> Timing:
    """Our side also chooses its bandwidths; the peer gives the joint density alone."""
    data = simulate(n, 1, 0)
    points = data.to_numpy().copy(order="C")
    qt.dependence_map("y ~ x0", data[:100])
    seconds, _ = best_time(lambda: qt.dependence_map("y ~ x0", data, scale=scale))
    peer_seconds, _ = best_time(lambda: FFTKDE(bw=0.1).fit(points).evaluate(128))

    found = qt.dependence_map("y ~ x0", data, bandwidth=0.1, grid=256).log_ratio.loc[-1:1]
    across, down = np.linspace(-1, 2, 301), np.linspace(-10, 10, 1001)
    grid = np.stack(np.meshgrid(across, down, indexing="ij"), axis=-1).reshape(-1, 2)
    joint = FFTKDE(bw=0.1).fit(points).evaluate(grid).reshape(301, 1001).clip(1e-300)
    ratio = joint * joint.sum() / np.outer(joint.sum(axis=1), joint.sum(axis=0))
    expected = np.log(ratio[across.searchsorted(found.columns)][:, down.searchsorted(found.index)])
    assert np.abs(found - expected.T).mean(axis=None) < 0.03
    return Timing(f"dependence map, {n:,} points, {scale} scale", seconds, "KDEpy", peer_seconds, 2)


def measure() -> Iterator[Timing | str]:
    yield time_quantiles(200_000, 20_000, 500, 1, target=10)
    yield time_quantiles(200_000, 20_000, 500, 2, target=2)
    yield time_quantiles(200_000, 20_000, 500, 5, target=2)
    yield time_quantiles(2_000, 2_000, 50, 1, target=None)
    yield time_quantiles(2_000, 2_000, 50, 3, target=None)
    yield time_loess(20_000, 500)
    yield time_local_lines(20_000, 2_000, 500)
    yield time_map(1_000_000, "linear")
    yield time_map(1_000_000, "rank")
    data = simulate(1_000_000, 1, 0)
    seconds, _ = best_time(lambda: qt.dependence_map("y ~ x0", data).significant)
    yield f"That map with its test and its significant regions takes {seconds:.2f} s."
    seconds, _ = best_time(lambda: qt.local("y ~ x0", data).fit().predict_interval())
    yield f"Cross-validating k on those rows and predicting a band for each takes {seconds:.1f} s."
