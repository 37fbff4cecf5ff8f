import pytest
from hypothesis import settings

pytest.register_assert_rewrite("helpers")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels: run again under every available instruction set")
    config.addinivalue_line("markers", "memory: caps or measures memory; sanitizers disturb that")
    config.addinivalue_line("filterwarnings", "error::dimfold.ConvergenceWarning")
    config.addinivalue_line("filterwarnings", "ignore:Estimator .* does not inherit from")


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param
