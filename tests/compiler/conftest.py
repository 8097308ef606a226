import pytest

import autograd_mini as am


@pytest.fixture(params=[1, 3])
def threads(request):
    """Three is more than some machines have, and divides few sizes."""
    before = am.get_num_threads()
    am.set_num_threads(request.param)
    yield request.param
    am.set_num_threads(before)
