"""What a result works out on first use."""

import pickle

import pytest

import qreg_toolkit as qt
from qreg_toolkit.errors import QregWarning


@pytest.mark.parametrize("model", [qt.quantreg, qt.glm, qt.mean_variance])
def test_a_late_warning_points_at_the_callers_line(engel, model):
    with pytest.warns(QregWarning, match="Aliased"):
        pickled = pickle.dumps(model("foodexp ~ income + I(2 * income)", engel).fit())
    with pytest.warns(QregWarning, match="Aliased") as caught:
        pickle.loads(pickled).cov_params()
    assert {warning.filename for warning in caught} == {__file__}
