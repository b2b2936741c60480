import pytest

import qreg_toolkit as qt
from tests.support import fuzz


@pytest.mark.parametrize(
    ("fuzzer", "count"),
    [
        (fuzz.formulas, 2000),
        (fuzz.text_tables, 200),
        (fuzz.binary_tables, 200),
        (fuzz.saved_results, 300),
    ],
)
def test_bad_input_gets_one_of_our_errors(fuzzer, count, tmp_path):
    outcomes = {fuzz.is_accepted(fuzzer, seed, tmp_path) for seed in range(count)}
    assert outcomes == {True, False}


def test_a_tower_of_whole_powers_is_refused_at_once():
    with pytest.raises(qt.InputError, match="Cannot compute"):
        qt.glm("y ~ I(x + (2 + 7)**(2 + 7)**(2 + 7))", fuzz.frame())


@pytest.mark.parametrize("right", ["'''", "x ''' + y", 'x """" + y'])
def test_an_unclosed_triple_quote_is_refused(right):
    with pytest.raises(qt.InputError, match="quotes do not match"):
        qt.glm(f"y ~ {right}", fuzz.frame())
