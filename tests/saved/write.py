"""Write a saved file of each kind of model, with what it predicted when it was written.

    python -m tests.saved.write [NAME ...]

Without names, only the kinds that have no file are written: the point of a file is that later
releases still read it. To add a kind, add a line to KINDS.
"""

import json
import sys
from pathlib import Path

import numpy as np

import qreg_toolkit as qt
from qreg_toolkit.models.file_format import VERSION
from tests.support.design import mixed_frame

FOLDER = Path(__file__).parent / f"version{VERSION}"
SIDE = "bs(x, df=4) + g + center(z)"
NEW = {
    "x": [0.5, 2.0, 6.0, 3.0],
    "z": [0.0, 1.0, -1.0, None],
    "g": ["c", "a", "b", "a"],
    "k": [1, 2, 3, 1],
}

KINDS = {
    "quantreg": lambda d: qt.quantreg(f"y ~ {SIDE}", d, weights="k").fit([0.25, 0.5]),
    "quantreg_arrays": lambda d: qt.QuantReg(d.y, d[["x", "z"]].assign(const=1.0)).fit(0.5),
    "glm": lambda d: qt.glm(f"floor(y) ~ {SIDE}", d, "poisson", exposure="k").fit(),
    "glm_gamma": lambda d: qt.glm("y ~ poly(x, 2) + C(k)", d, "gamma").fit(),
    "mean_variance": lambda d: qt.mean_variance(f"y ~ {SIDE}", d, variance="~ x").fit(),
    "mean_variance_loess": lambda d: qt.mean_variance("y ~ x", d, mean="loess").fit(),
    "quantreg_smooth": lambda d: qt.quantreg("y ~ s(x, monotone=True) + g", d).fit([0.25, 0.5]),
    "glm_smooth": lambda d: qt.glm("y ~ s(x, by=g, k=6) + z", d, "gamma").fit(),
    "mean_variance_smooth": lambda d: qt.mean_variance("y ~ s(x) + g", d).fit(),
    "local": lambda d: qt.local("y ~ x + g", d, k=10).fit(),
    "local_likelihood": lambda d: qt.local("y ~ x", d, k=30, degree=1, family="gamma").fit(),
    "box_cox": lambda d: qt.mean_variance("y ~ x", d, errors="box-cox").fit(),
    "lasso": lambda d: qt.quantreg_lasso(f"y ~ {SIDE}", d, weights="k").fit([0.25, 0.5]),
    "counts": lambda d: qt.quantreg_counts("floor(y) ~ x + g", d, exposure="k").fit(0.5),
    "back_transformed": lambda d: qt.glm("log(y) ~ x", d).fit().back_transform(),
}


def predictions(results):
    """Return the model function and some quantiles of the new rows, side by side."""
    return np.c_[results.predict(NEW), results.predict_quantiles(NEW, q=[0.2, 0.5, 0.8])]


def write(name):
    results = KINDS[name](mixed_frame())
    results.save(FOLDER / f"{name}.qreg")
    (FOLDER / f"{name}.json").write_text(json.dumps(predictions(results).tolist()) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or [n for n in KINDS if not (FOLDER / f"{n}.qreg").exists()]:
        write(name)
        print("wrote", name)
