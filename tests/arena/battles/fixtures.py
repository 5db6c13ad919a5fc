import pytest

from tests.arena.submissions.factories import make_submission


@pytest.fixture
def models(db, server):
    """Two deployed models, each of which says its own line."""
    server.script("kestrel", text="I would say north.")
    server.script("marlin", text="I would say south.")
    return [make_submission(name, url=server.base_url) for name in ("kestrel", "marlin")]
