import warnings

import pytest

from tilewright.ascend.export.contribution.samples import Sampler


@pytest.fixture
def without_cases(monkeypatch):
    """For tests that only load what they export: the layout ops-nn then simulates nothing."""
    monkeypatch.setattr(Sampler, "for_tests", lambda _: [])
    warnings.filterwarnings("ignore", ".* so those have no unit test")  # pytest restores filters
