"""Plots as images that a page can hold, the same bytes each time."""

import base64
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...display.style import new_panels
from ..compare.run import FIT_ERRORS

PANEL = (4.6, 3.5)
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


def figure_image(description: str, size: tuple[float, float], draw: Callable[[Any], Any]) -> Image:
    """Call `draw` on a new figure, which pyplot and the user's style never see."""
    from matplotlib import style
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

    with style.context(["default", _SETTINGS]):
        figure = Figure(figsize=size, layout="constrained")
        try:
            draw(figure)
        except FIT_ERRORS as error:
            return Image(description, failure=str(error))
        for ax in figure.axes:
            for points in ax.collections:
                if isinstance(points, PathCollection) and len(points.get_offsets()) > _MOST_SHAPES:  # type: ignore[arg-type]
                    points.set_rasterized(True)
        stream = io.StringIO()
        figure.savefig(stream, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    # XML has no way to write a control character.
    drawing = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", stream.getvalue())
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
    return Image(description, source, *(round(96 * side) for side in figure.get_size_inches()))


def axes_image(
    description: str, draw: Callable[[Any], Any], size: tuple[float, float] = PANEL
) -> Image:
    """Call `draw` on the one axes of a new figure."""
    return figure_image(description, size, lambda figure: draw(new_panels(1, figure=figure)[1][0]))
