"""Which tests are slow, how they are shared among workers, and the site that they share."""

import os

import pytest
from hypothesis import HealthCheck, settings

from inference.start_up import long_lived_objects
from tests.scripted_server import ScriptedServer
from tests.site import NO_RATE_LIMITS, Site
from tests.support import REPOSITORY, program

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SLOW_FOLDERS = {REPOSITORY / "tests" / name for name in ("browser", "production")}
SLOW_MARKERS = {"browser", "long", "real_model", "services"}
SHARED_MODELS = ("kestrel", "marlin")


@pytest.fixture(scope="module")
def models():
    """A scripted server that a file's tests share."""
    with ScriptedServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    """One for each worker. Tests ask for `site`."""
    rates = ("ADDRESS_RATE", "CHAT_RATE", "SUBMIT_RATE", "VOTER_RATE")
    folder = tmp_path_factory.mktemp("shared")
    with ScriptedServer() as models, Site(folder, **dict.fromkeys(rates, NO_RATE_LIMITS)) as site:
        site.models = models
        site.api("PATCH", "policy/", {"auto_retire": False})
        names = [site.submit_endpoint(name, models.base_url) for name in SHARED_MODELS]
        site.wait_until_deployed(*names)
        yield site


@pytest.fixture(scope="module")
def site(shared_site):
    """A running arena where kestrel_v1 and marlin_v1 battle, as `site.models` scripts them."""

    def running():
        rows = shared_site.everything("submissions/")
        return {row["submission_id"] for row in rows if row["status"] in ("pending", "deployed")}

    before = running()
    yield shared_site
    for name in SHARED_MODELS:
        shared_site.models.script(name)
    for name in running() - before:
        shared_site.request("POST", f"submissions/{name}/teardown/")
    assert running() == before, "The shared site must be left with the models that it had"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with long_lived_objects():
        return (yield)


def pytest_itemcollected(item):
    if _is_slow(item):
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(config, items):
    if os.environ.get("RINGSIDE_TEST_DATABASE_URL"):
        # On another database than the default, only the tests that use it have anything to add.
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)
    # An idle site takes an eighth of a core, so the shared one is started as late as can be.
    sharing = {item.path for item in items if "shared_site" in item.fixturenames}
    sharing -= {item.path for item in items if _uses_database(item)}
    items.sort(key=lambda item: (not _starts_first(item), item.path in sharing))
    for item in items:
        # A file's tests share fixtures, so one worker runs them. Those that end by emptying the
        # database stay apart, and so stay last, where pytest-django has put them.
        group = item.nodeid if _starts_first(item) else f"{item.path} {_empties_database(item)}"
        item.add_marker(pytest.mark.xdist_group(group))


def _is_slow(item):
    markers = {marker.name for marker in item.iter_markers()}
    return "quick" not in markers and bool(
        markers & SLOW_MARKERS
        or SLOW_FOLDERS.intersection(item.path.parents)
        or "shared_site" in item.fixturenames
        or any(map(_starts_programs, vars(item.module).values()))
    )


def _starts_programs(imported):
    is_service = callable(imported) and str(getattr(imported, "__module__", "")).startswith(
        "tests.services."
    )
    return is_service or imported is Site or imported is program


def _starts_first(item):
    return bool(item.get_closest_marker("long")) and not _empties_database(item)


def _uses_database(item):
    fixtures = {"db", "transactional_db", "django_db_setup"}
    return item.get_closest_marker("django_db") or fixtures & set(item.fixturenames)


def _empties_database(item):
    marker = item.get_closest_marker("django_db")
    is_marked = bool(marker and marker.kwargs.get("transaction"))
    return is_marked or "transactional_db" in item.fixturenames
