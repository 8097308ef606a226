"""Seeded Hypothesis settings. `pytest --hypothesis-profile=deep` tries far more, at random."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=300, derandomize=False
)
settings.load_profile("quick")
