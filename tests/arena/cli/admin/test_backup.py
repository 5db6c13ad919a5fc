import io
import json
import subprocess
import zipfile
from pathlib import Path

import psycopg
import pytest

from arena.core.encryption import Secret
from arena.operations.backups.writing import write_backup
from tests.arena.submissions.factories import make_submission
from tests.production.crowd import Crowd
from tests.services.postgresql import postgresql
from tests.services.stack import Stack
from tests.site import RINGSIDE, Site
from tests.support import wait_for


@pytest.fixture(scope="module")
def original(tmp_path_factory, models):
    """An arena that was backed up in mid-traffic, and the votes acknowledged before that."""
    with Site(tmp_path_factory.mktemp("original")) as site:
        site.wait_until_deployed(*(site.submit_endpoint(name, models.base_url) for name in "ab"))
        site.backup = site.home.parent / "arena.zip"
        with Crowd(site) as crowd:
            crowd.wait_for_votes()
            site.votes_before = {vote[0] for vote in list(crowd.acknowledged.values())}
            site.run("backup", site.backup)
            crowd.wait_for_votes()
        assert crowd.crashes == []
    return site


def tables_of(backup):
    with zipfile.ZipFile(backup) as zipped:
        names = [name for name in zipped.namelist() if name.startswith("tables/")]
        # PostgreSQL and SQLite sort text keys differently.
        return {
            name: sorted(
                map(json.loads, zipped.read(name).splitlines()), key=lambda row: str(row[0])
            )
            for name in names
        }


def key_in(backup):
    with zipfile.ZipFile(backup) as zipped:
        return zipped.read("secret-key")


def rewritten(backup, path, changes):
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, bytes)(old.read(name)))
    return path


@pytest.mark.services
def test_an_arena_moves_to_postgresql_whole_and_carries_on(original, tmp_path):
    assert original.backup.stat().st_mode & 0o777 == 0o600
    with Stack(tmp_path) as stack:
        moved = Site(tmp_path, **stack.settings)
        moved.run("migrate")
        moved.run("restore", original.backup)
        moved.run("backup", tmp_path / "again.zip")
        assert tables_of(tmp_path / "again.zip") == tables_of(original.backup)
        moved.token = original.token
        with moved, Crowd(moved, voters=1) as crowd:
            assert original.votes_before <= {vote["id"] for vote in moved.everything("votes/")}
            # This needs the endpoints' addresses decrypted, and ids that follow the old ones.
            crowd.wait_for_votes(2)
            count = len(moved.everything("votes/"))
            wait_for(lambda: moved.everything("leaderboard/")[0]["num_battles"] >= count, "ratings")
        back = Site(tmp_path / "back")
        back.run("restore", tmp_path / "again.zip")
        back.run("backup", tmp_path / "back.zip")
        assert tables_of(tmp_path / "back.zip") == tables_of(original.backup)


@pytest.mark.services
def test_postgresql_knows_the_size_of_the_restored_tables_at_once(original, tmp_path):
    with postgresql(tmp_path) as server:
        url = server.new_database()
        Site(tmp_path, DATABASE_URL=url).run("restore", original.backup)
        with psycopg.connect(url) as database:
            sizes = dict(database.execute("SELECT relname, reltuples FROM pg_class").fetchall())
    for name, rows in tables_of(original.backup).items():
        assert sizes[Path(name).stem] == len(rows)


def test_a_backup_holds_imported_conversations_and_knows_their_file(tmp_path):
    old, new, file = Site(tmp_path / "old"), Site(tmp_path / "new"), tmp_path / "votes.csv"
    header, rows = (
        "model_a,model_b,winner,response_a,response_b\n",
        ["x,y,a,Rain,Sun\n", "x,y,b,,\n"],
    )
    file.write_text(header + "".join(rows))
    old.run("import", "--text", file)
    old.run("backup", tmp_path / "arena.zip")
    new.run("restore", tmp_path / "arena.zip")
    file.write_text(header + "".join(reversed(rows)))
    assert new.run("import", file).stdout.startswith("Imported 0 votes.")
    assert '"content": "Rain"' in new.run("export", "--text").stdout


def test_a_restore_never_replaces_an_arena(original):
    result = original.run("restore", original.backup, check=False)
    assert (result.returncode, "already holds an arena" in result.stderr) == (1, True)


def test_a_damaged_backup_restores_nothing_and_leaves_room_for_a_sound_one(original, tmp_path):
    site, sound = Site(tmp_path), original.backup.read_bytes()
    (tmp_path / "cut.zip").write_bytes(sound[: len(sound) // 2])
    short = {"tables/battles_vote.jsonl": lambda rows: rows.partition(b"\n")[2]}
    for damaged in (
        tmp_path / "cut.zip",
        rewritten(original.backup, tmp_path / "short.zip", short),
    ):
        result = site.run("restore", damaged, check=False)
        [line] = result.stderr.splitlines()
        assert (result.returncode, "is not a whole backup" in line) == (2, True)
    earlier_key = (site.home / "secret-key").read_text()
    site.run("restore", original.backup)
    assert [path.read_text() for path in site.home.glob("secret-key.*")] == [earlier_key]


def test_a_backup_from_a_newer_release_or_under_another_key_is_refused(original, tmp_path):
    newer = {"manifest.json": lambda text: text.replace(b"0001_initial", b"9999_future", 1)}
    future = rewritten(original.backup, tmp_path / "future.zip", newer)
    site = Site(tmp_path)
    assert "newer Ringside" in site.run("restore", future, check=False).stderr
    rekeyed = site.run("restore", original.backup, check=False, SECRET_KEY="another")
    assert "RINGSIDE_SECRET_KEY is not the key" in rekeyed.stderr


def test_a_backup_needs_an_arena_and_replaces_no_other_file(original, tmp_path):
    nothing = Site(tmp_path).run("backup", tmp_path / "empty.zip", check=False)
    assert ("no arena here" in nothing.stderr, (tmp_path / "empty.zip").exists()) == (True, False)
    database = original.home / "ringside.sqlite3"
    assert original.run("backup", database, check=False).returncode == 2
    assert database.read_bytes().startswith(b"SQLite")


def test_a_backup_replaces_an_earlier_one_and_no_other_zip(original, tmp_path):
    earlier = rewritten(original.backup, tmp_path / "earlier.zip", {"secret-key": lambda _: b"old"})
    original.run("backup", earlier)
    assert key_in(earlier) == key_in(original.backup)
    other = tmp_path / "extension.zip"
    with zipfile.ZipFile(other, "w") as zipped:
        zipped.writestr("manifest.json", "{}")
    before = other.read_bytes()
    assert (original.run("backup", other, check=False).returncode, other.read_bytes()) == (
        2,
        before,
    )


def test_a_backup_under_the_wrong_key_is_refused_and_keeps_the_earlier_one(original, tmp_path):
    earlier = rewritten(original.backup, tmp_path / "earlier.zip", {})
    result = original.run("backup", earlier, check=False, SECRET_KEY="another")
    assert (result.returncode, "opens none of the arena's secrets" in result.stderr) == (1, True)
    assert key_in(earlier) == key_in(original.backup)


def test_an_arena_with_no_secrets_or_some_under_an_earlier_key_is_backed_up(
    transactional_db, settings
):
    write_backup(io.BytesIO())
    make_submission("earlier", secret=Secret.seal("lost"))
    settings.SECRET_KEY = "the new key"
    make_submission("later", secret=Secret.seal("kept"))
    write_backup(stream := io.BytesIO())
    assert key_in(stream) == b"the new key"


def test_a_backup_through_a_pipe_restores(original, tmp_path):
    piped = subprocess.check_output([*RINGSIDE, "backup", "-"], env=original.environment)
    (tmp_path / "piped.zip").write_bytes(piped)
    assert "Restored" in Site(tmp_path).run("restore", tmp_path / "piped.zip").stderr
