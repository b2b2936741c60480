import matplotlib as mpl
import numpy as np
import pytest

from qreg_toolkit import InputError
from qreg_toolkit.display import style
from qreg_toolkit.display.text import escape_plot


def test_global_settings_are_left_alone():
    style.new_axes()  # The first figure makes matplotlib settle on a backend.
    before = dict(mpl.rcParams)
    figure, axes = style.new_panels(5)
    assert dict(mpl.rcParams) == before
    assert figure.axes == axes
    assert len(axes) == 5


def test_labels_that_look_like_mathematics_or_private_names_are_drawn():
    ax = style.new_axes()
    style.label_axes(ax, r"$\nonsense{$", "US$ per_$", "$^$")
    ax.plot([0, 1], label=escape_plot("_hidden"))
    assert "_hidden" in style.add_legend(ax).get_texts()[0].get_text()
    ax.figure.draw_without_rendering()  # Raises if a label is parsed as mathematics.


def test_thinning_is_repeatable_and_covers_sorted_data():
    kept = style.thin(1_000_000)
    assert np.array_equal(kept, style.thin(1_000_000))
    assert len(np.unique(kept)) == style.MAX_POINTS
    assert np.bincount(kept // 100_000).min() > 400
    assert np.array_equal(style.thin(7), np.arange(7))


def test_colours_are_distinct():
    assert len(set(style.colours(8))) == 8
    assert len(set(style.colours(12))) == 12


def test_an_array_of_axes_is_refused():
    with pytest.raises(InputError, match="ax must be one matplotlib Axes, not list"):
        style.new_axes(style.new_panels(2)[1])
