import pytest

from tests.support.design import mixed_frame


@pytest.fixture
def data():
    return mixed_frame()
