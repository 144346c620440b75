import os

from hypothesis import HealthCheck, settings

import xr_regimes  # noqa: F401

os.environ.setdefault("MPLBACKEND", "Agg")

_SEEDED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=20, derandomize=True, **_SEEDED)
settings.register_profile("long", max_examples=500, **_SEEDED)
settings.load_profile("quick")
