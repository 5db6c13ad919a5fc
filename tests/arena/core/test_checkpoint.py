import subprocess
from pathlib import Path

import pytest
from django.db import connection

from arena.battles.privacy.erasure import erase_voter_conversations
from arena.celery import app
from arena.core.tasks import checkpoint
from tests.arena.battles.factories import make_battle, make_voter
from tests.arena.submissions.factories import make_submission


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It is about SQLite's files")
def test_deleted_text_soon_leaves_the_files(transactional_db):
    def stored_bytes():
        database = Path(connection.settings_dict["NAME"])
        # Closing these files in this process would drop SQLite's locks on them.
        return subprocess.check_output(["cat", *database.parent.glob(f"{database.name}*")])

    voter, turns = make_voter(), [("My secret. " * 700, "North", "South")]
    make_battle(make_submission("kestrel"), make_submission("marlin"), voter=voter, turns=turns)
    erase_voter_conversations(voter, actor=None)
    assert b"My secret" in stored_bytes()
    checkpoint()
    assert b"My secret" not in stored_bytes()
    assert app.conf.beat_schedule[checkpoint.name]["schedule"] <= 15
