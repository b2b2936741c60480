"""The commands and their options. Each hands its arguments on to the same name in `actions`."""

import functools
import inspect
import logging
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class Format(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"


def _column(text: str) -> Any:
    return Option(metavar="COLUMN", help=text)


File = Annotated[str, Argument(metavar="FILE", help="A CSV, TSV, Excel or Parquet file.")]
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x + log(z)", in quotes.')]
Levels = Annotated[
    list[float] | None,
    Option("--q", "-q", metavar="LEVEL", help="A quantile level; repeat it for several."),
]
Output = Annotated[Format, Option("--format", "-f", help="What to print.")]
Coverage = Annotated[float, Option(help="The share of outcomes that a band should hold.")]
Folds = Annotated[int, Option(help="The number of folds.")]
Seed = Annotated[int, Option("--seed", "--rng", help="Shuffles the folds.")]
Weights = Annotated[str | None, _column("Sampling weights, as from a survey.")]
Groups = Annotated[str | None, _column("Clusters of dependent rows.")]
Exposure = Annotated[str | None, _column("Multiplies a count's mean.")]
Trials = Annotated[str | None, _column("The trials, where the response counts successes.")]
Time = Annotated[str | None, _column("Score later rows by fits to earlier ones.")]
Kind = Annotated[
    str | None,
    Option(
        help="The kind of response, which picks the models: continuous, positive, non-negative, "
        "count, binary, proportion or successes. By default it is read from the values."
    ),
]


def _shared(
    sep: Annotated[str | None, Option(help=r"The character between fields; \t is a tab.")] = None,
    decimal: Annotated[str | None, Option(help='The decimal mark, "." or ",".')] = None,
    dayfirst: Annotated[bool | None, Option(help="Whether 01/02/2024 is in February.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1250 or shift_jis.")] = None,
    header: Annotated[int | None, Option(metavar="ROW", help="The row of names, from 1.")] = None,
    skip: Annotated[list[int] | None, Option(metavar="ROW", help="A row to leave out.")] = None,
    na_values: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A spelling of a missing value.")
    ] = None,
    sheet: Annotated[str | None, Option(help="A sheet's name, or its position from 0.")] = None,
    multiline: Annotated[
        bool | None, Option("--multiline", help="Accept quoted cells whose lines look like rows.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", help="Print no progress.")] = False,
) -> None:
    """The options of every command: `read_table`'s, and --quiet."""


def _command(declared: Callable[..., None]) -> Callable[..., None]:
    """Register a declaration, with the shared options after its own."""
    shared = inspect.signature(_shared).parameters

    @functools.wraps(declared)
    def run(quiet: bool, **options: Any) -> None:
        from . import actions

        logging.getLogger("qreg_toolkit").setLevel(logging.WARNING if quiet else logging.INFO)
        given = {name: value for name, value in options.items() if value not in (None, [], ())}
        reading = {name: given.pop(name) for name in shared if name in given}
        actions.run(declared.__name__, reading, given)

    own = inspect.signature(declared).parameters
    run.__signature__ = inspect.Signature([*own.values(), *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = declared.__annotations__ | _shared.__annotations__
    return app.command()(run)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"qreg {__version__}")
        raise typer.Exit


@app.callback()
def qreg(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Model the whole distribution of one column of a table, given others.

    \b
    qreg report data/engel.csv "foodexp ~ income" -o report.html
    qreg fit data/engel.csv "foodexp ~ income" --q 0.1 --q 0.9 --format csv
    """


@_command
def fit(
    file: File,
    formula: Formula,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help="quantreg, glm, local or mean_variance, by default the first that takes all the "
            "options given; or quantreg_counts or quantreg_lasso.",
        ),
    ] = None,
    q: Levels = None,
    family: Annotated[
        str | None,
        Option(
            help="glm, local: gaussian, poisson, binomial, negative_binomial, gamma, "
            "inverse_gaussian, tweedie or beta."
        ),
    ] = None,
    link: Annotated[str | None, Option(help="glm: such as identity, log or probit.")] = None,
    variance: Annotated[str | None, Option(help='mean_variance: such as "~ x", or loess.')] = None,
    errors: Annotated[
        str | None, Option(help="mean_variance: normal, t, empirical or box-cox.")
    ] = None,
    mean: Annotated[str | None, Option(help="mean_variance: linear, huber, loess or knn.")] = None,
    iterate: Annotated[
        bool | None, Option("--iterate", help="mean_variance: go on to maximum likelihood.")
    ] = None,
    k: Annotated[int | None, Option(help="local: the number of neighbours.")] = None,
    bandwidth: Annotated[float | None, Option(help="local: the window's half-width.")] = None,
    kernel: Annotated[str | None, Option(help="local: such as uniform or tricube.")] = None,
    degree: Annotated[int | None, Option(help="local: 0 for flat, 1 for linear.")] = None,
    weights: Weights = None,
    freq_weights: Annotated[str | None, _column("glm: how often each row was seen.")] = None,
    var_weights: Annotated[str | None, _column("glm: divides each row's variance.")] = None,
    exposure: Exposure = None,
    offset: Annotated[str | None, _column("glm: is added to the linear predictor.")] = None,
    trials: Trials = None,
    groups: Groups = None,
    missing: Annotated[str | None, Option(help="drop or raise, for incomplete rows.")] = None,
    cov_type: Annotated[str | None, Option(help="The standard errors, such as nid or HC3.")] = None,
    alpha: Annotated[float, Option(help="CSV and JSON limits have level 1 - alpha.")] = 0.05,
    save: Annotated[
        str | None, Option("--save", metavar="FILE", help="Save the fit, for predict.")
    ] = None,
    format: Output = Format.text,
) -> None:
    """Fit one model, and print its summary or its coefficients.

    \b
    qreg fit data/engel.csv "foodexp ~ income" --q 0.1 --q 0.9 --format csv
    qreg fit data/crabs.csv "satellites ~ width" --family negative_binomial --save crabs.qreg
    """


@_command
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file written by fit --save.")],
    file: File,
    q: Levels = None,
    coverage: Annotated[float | None, Option(help="Print the band of this coverage.")] = None,
    calibration: Annotated[
        str | None, Option(metavar="FILE", help="Rows not used in the fit, to calibrate the band.")
    ] = None,
    back_transform: Annotated[
        bool, Option("--back-transform", help="Undo a log or a square root of the response.")
    ] = False,
    keep: Annotated[list[str] | None, _column("A column to copy to the output.")] = None,
    format: Output = Format.csv,
) -> None:
    """Predict each row of a table from a saved model.

    Without --q or --coverage, this prints the prediction and the 90% band. Loading a model
    evaluates its formula, which is Python code: load only files that you trust.

    \b
    qreg predict crabs.qreg data/crabs.csv --q 0.5 --coverage 0.8 --keep width
    """


@_command
def compare(
    file: File,
    formulas: Annotated[list[str], Argument(metavar="FORMULA...", help="One formula or several.")],
    model: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="NAME",
            help="Repeat for each: quantreg, quantreg_smooth, quantreg_counts, mean_variance, "
            "mean_variance_t, local, local_binomial, log_normal, gamma_identity, probit, cloglog, "
            "or a GLM family. By default those that suit the response.",
        ),
    ] = None,
    kind: Kind = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Held-out rows to score, in place of folds.")
    ] = None,
    cv: Folds = 5,
    q: Levels = None,
    coverage: Coverage = 0.9,
    score: Annotated[
        str | None, Option(help="Rank by pinball, crps, interval_score, mse or log_score.")
    ] = None,
    by: Annotated[str | None, _column("Print the coverage within it, or along it.")] = None,
    weights: Weights = None,
    exposure: Exposure = None,
    trials: Trials = None,
    groups: Groups = None,
    time: Time = None,
    seed: Seed = 0,
    format: Output = Format.text,
) -> None:
    """Score several models on rows that they were not fitted to.

    \b
    qreg compare data/engel.csv "foodexp ~ income" "log(foodexp) ~ log(income)" -m quantreg
    qreg compare data/melbourne.csv "today ~ yesterday" --by yesterday --format csv
    """


@_command
def report(
    file: File,
    formula: Formula,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The page; - is standard output.")
    ] = "report.html",
    kind: Kind = None,
    x: Annotated[str | None, _column("The predictor to draw along.")] = None,
    q: Levels = None,
    coverage: Coverage = 0.9,
    cv: Folds = 5,
    weights: Weights = None,
    exposure: Exposure = None,
    trials: Trials = None,
    groups: Groups = None,
    time: Time = None,
    seed: Seed = 0,
    title: Annotated[str | None, Option(help="By default the formula.")] = None,
) -> None:
    """Write a whole analysis as one self-contained HTML page.

    \b
    qreg report data/engel.csv "foodexp ~ income" -o report.html
    """
