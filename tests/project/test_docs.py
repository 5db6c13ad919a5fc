import re

from tests.support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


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
