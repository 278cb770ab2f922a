import pytest

from tests.dtype_checks import DTypeChecks


@pytest.fixture
def run(on_device):
    return on_device


class TestOnCuda(DTypeChecks):
    pass
