import pkgutil
import re
from contextlib import suppress
from importlib.util import find_spec

import pytest

from tests.support import REPOSITORY

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted((REPOSITORY / "docs").rglob("*.md"))]
PACKAGES = "arena|inference|ratings|benchmarks|tests"
PATH = rf"(?<![\w/.-])(?:{PACKAGES}|templates|deploy|docs|scripts|\.ci)/[\w/.-]*"
DOTTED_NAME = rf"(?:{PACKAGES})(?:\.\w+)+"
# A file that the reader makes, and a route of the API.
NOT_IN_THE_REPOSITORY = {"deploy/arena.env", "ratings/recompute/"}


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_setting_is_documented():
    source = "".join(path.read_text() for path in (REPOSITORY / "arena/settings").glob("*.py"))
    settings = set(re.findall(r'environment\.\w+\(\s*"([A-Z_]+)"', source))
    documented = set(re.findall(r"RINGSIDE_(\w+)", "".join(page.read_text() for page in PAGES)))
    assert "REPLY_TIMEOUT" in settings
    assert settings <= documented


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {file}#{anchor}"


def inline_code(page):
    prose = re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    return re.findall(r"`([^`]+)`", prose)


def python_names(page):
    text = page.read_text()
    yield from re.findall(rf"(?:-m |`)({DOTTED_NAME})", text)
    for module, names in re.findall(rf"^from ((?:{PACKAGES})[\w.]*) import (.+)", text, re.M):
        yield from (f"{module}.{name}" for name in names.split(", "))


def is_defined(name):
    """A module is only looked for, as importing an engine would load torch."""
    with suppress(ModuleNotFoundError):
        if find_spec(name):
            return True
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_every_path_that_a_page_mentions_exists():
    paths = {
        path for page in PAGES for code in inline_code(page) for path in re.findall(PATH, code)
    }
    assert "arena/asgi.py" in paths
    assert {path for path in paths if not (REPOSITORY / path).exists()} <= NOT_IN_THE_REPOSITORY


def test_every_python_name_that_a_page_mentions_exists():
    names = {name for page in PAGES for name in python_names(page)}
    assert {"ratings.rate", "ratings.retirement.judge", "benchmarks.load"} <= names
    assert [name for name in sorted(names) if not is_defined(name)] == []


@pytest.mark.parametrize("name", ["ratings.gone", "ratings.gone.rate", "ratings.rating.gone"])
def test_a_missing_python_name_is_noticed(name):
    assert not is_defined(name)
