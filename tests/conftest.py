import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """On another database than the default, only the tests that use it have anything to add."""
    if not os.environ.get("RINGSIDE_TEST_DATABASE_URL"):
        return
    others = [item for item in items if not _uses_database(item)]
    config.hook.pytest_deselected(items=others)
    items[:] = filter(_uses_database, items)


def _uses_database(item):
    fixtures = {"db", "transactional_db", "django_db_setup"}
    return item.get_closest_marker("django_db") or fixtures & set(item.fixturenames)
