"""The plots of a report, as images that a page can hold: the same bytes each time."""

from __future__ import annotations

import base64
import functools
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...display.coefficients import draw_estimates
from ...display.comparison import share_vertical_range
from ...display.profile import Profile, draw_curve
from ...display.residuals import PANELS
from ...display.style import MAX_PANELS, label_axes, new_panels, panel_columns
from ..candidates import split_formula
from ..compare.run import FIT_ERRORS
from ..dependence import dependence_map
from .study import Study

_PANEL = (4.6, 3.5)
_MOST_MAPS, _MOST_TERMS, _MOST_DIAGNOSED = 4, 12, 2
# A plot with more points than this holds them as pixels, to keep the page small.
_MOST_SHAPES = 500
# Text stays text, so that the browser's fonts can show names in any script.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "qreg_toolkit"}


@dataclass(frozen=True)
class Image:
    """A data URI and its size in CSS pixels, or the reason that there is no picture."""

    description: str
    source: str = ""
    width: int = 0
    height: int = 0
    failure: str = ""


class _Drawing:
    """A figure that pyplot never sees. `draw` gets its one axes, or the figure if `whole`."""

    def __init__(
        self,
        description: str,
        draw: Callable[..., Any],
        size: tuple[float, float] = _PANEL,
        whole: bool = False,
    ) -> None:
        from matplotlib.figure import Figure

        self.description, self.failure = description, ""
        self.figure: Any = Figure(figsize=size, layout="constrained")
        try:
            if whole:
                draw(figure=self.figure)
            else:
                draw(ax=new_panels(1, figure=self.figure)[1][0])
        except FIT_ERRORS as error:
            self.failure = str(error)

    def image(self) -> Image:
        if self.failure:
            return Image(self.description, failure=self.failure)
        figure, stream = self.figure, io.StringIO()
        for shapes in (shapes for ax in figure.axes for shapes in ax.collections):
            if len(shapes.get_offsets()) > _MOST_SHAPES:
                shapes.set_rasterized(True)
        # With an engine still set, savefig would draw everything twice.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(stream, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
        # XML has no way to write a control character.
        drawing = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", stream.getvalue())
        source = "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
        width, height = (round(96 * side) for side in figure.get_size_inches())
        return Image(self.description, source, width, height)


def draw_all(study: Study) -> dict[str, Any]:
    """Return the images of each section, and the diagnostics by model, in our own style."""
    from matplotlib import style

    def images(drawings: list[_Drawing]) -> list[Image]:
        return [drawing.image() for drawing in drawings]

    with style.context(["default", _SETTINGS]):
        return {
            "maps": images(_maps(study)),
            "bands": images(_bands(study)),
            "scores": images(_scores(study)),
            "coefficients": images(_coefficients(study)),
            "diagnostics": {
                name: images(_diagnostics(study, name)) for name in study.ranked[:_MOST_DIAGNOSED]
            },
        }


def _maps(study: Study) -> list[_Drawing]:
    sample, left = study.sample, split_formula(study.formula)[0]

    def draw(name: str, ax: Any) -> None:
        data, term = sample.frame, f"Q({name!r})" if "`" in name else f"`{name}`"
        if sample.predictors[name].kind == "category" and data[name].dtype.kind in "iuf":
            data = data.astype({name: "category"})
        dependence_map(f"{left} ~ {term}", data, rng=study.seed).plot(ax=ax)

    return [
        _Drawing(f"Dependence map for {name}", functools.partial(draw, name), (6.0, 4.6))
        for name in sorted(sample.predictors, key=lambda name: name != study.x)[:_MOST_MAPS]
    ]


def _bands(study: Study) -> list[_Drawing]:
    def draw(name: str, ax: Any) -> None:
        fit = study.on_common_scale(name)
        if study.kind == "binary":
            _draw_chance(ax, fit, study.x)
        else:
            fit.plot_bands(study.x, coverage=[0.5, study.coverage], ax=ax)
        label_axes(ax, title=name)

    drawings = [_Drawing(f"Bands of {name}", functools.partial(draw, name)) for name in study.fits]
    if axes := [drawing.figure.axes[0] for drawing in drawings if not drawing.failure]:
        share_vertical_range(axes)
    return drawings


def _draw_chance(ax: Any, fit: Any, x: str | None) -> None:
    """Draw the chance without the band, which would fill the plot from 0 to 1."""
    profile = Profile(fit.sample, x, None, None)
    curves = profile.evaluate(fit.predict)
    with profile.drawing(ax, curves, points=True):
        draw_curve(ax, profile, profile.groups[0], curves[0], steps=False, linewidth=1.8)


def _scores(study: Study) -> list[_Drawing]:
    comparison = study.comparison
    plots: dict[str, Any] = {"Each model's distance from the best": comparison.plot_differences}
    if study.kind != "binary":
        plots["Pinball loss by level"] = comparison.plot_levels
        if study.x is not None:
            plots["Coverage along a predictor"] = comparison.plot_coverage
    return [_Drawing(text, plot, (4.6, 4.2)) for text, plot in plots.items()]


def _coefficients(study: Study) -> list[_Drawing]:
    if study.featured is None:
        return []
    fit, description = study.fits[study.featured], f"The coefficients of {study.featured}"
    design, estimated = study.sample.parts["mean"], set(fit.params.dropna().index)
    estimated -= set(design.basis_names)
    names = [name for name in design.names if name in estimated][:_MOST_TERMS]
    curves = []
    if design.smooths:
        size = _panels_size(len(design.smooths))
        curves = [_Drawing(f"The curves of {study.featured}", fit.plot_terms, size, whole=True)]
    if hasattr(fit, "plot_coefficients"):
        draw = functools.partial(fit.plot_coefficients, names)
        size = _panels_size(len(names))
        return [*curves, _Drawing(description, draw, size, whole=True)]

    def draw_terms(ax: Any) -> None:
        table = fit.tidy().drop_duplicates("term")
        draw_estimates(ax, table[table["term"].isin(names)])

    # An intercept's size would squeeze the other terms into a dot.
    names = names[design.has_intercept and len(names) > 1 :]
    return [*curves, _Drawing(description, draw_terms, (_PANEL[0], 1.0 + 0.35 * len(names)))]


def _panels_size(count: int) -> tuple[float, float]:
    columns = panel_columns(min(count, MAX_PANELS), "panels")
    return (6.2, 4.2) if count == 1 else (8.4, 0.5 + 2.6 * -(-count // columns))


def _diagnostics(study: Study, name: str) -> list[_Drawing]:
    """Return one image for each panel, so that a narrow screen can stack them."""
    residuals = study.comparison._residuals(name, study.x)
    drawings = [
        _Drawing(f"{panel} of {name}", functools.partial(draw, residuals=residuals))
        for panel, draw in PANELS.items()
    ]
    if study.kind in ("count", "successes"):
        draw = study.comparison.models[name].plot_rootogram
        drawings.append(_Drawing(f"Rootogram of {name}", draw))
    return drawings
