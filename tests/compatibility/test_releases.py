"""What a release stored still opens whole, and what it answered still holds."""

import copy
import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from drf_spectacular.generators import SchemaGenerator

from tests.arena.leaderboard.seeding import inside
from tests.compatibility.breaking_changes import ANNOUNCED, breaking_changes
from tests.compatibility.releases import (
    RELEASES,
    SECRET_KEY,
    answers_of,
    read_chats,
    read_every_row,
)
from tests.services.postgresql import postgresql
from tests.site import Site
from tests.support import REPOSITORY, wait_for

EVERY_RELEASE = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda f: f.name)
RENAMED_TABLES = {
    "leaderboard_outlook": "leaderboard_retirementrisk",
    "battles_pairinggains": "battles_storedpairweights",
}


def recorded(release, name):
    return json.loads((release / name).read_text())


def only_like(old, new):
    """`new`, less the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_like(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [only_like(*pair) for pair in zip(old, new, strict=True)]
    return new


def row_counts(path):
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: database.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0]
            for (name,) in tables
        }


def chats_of_first_release(path):
    with closing(sqlite3.connect(path)) as database:
        turns = database.execute(
            "SELECT turn.id, reply_a, submission_a_id, reply_b, submission_b_id"
            " FROM battles_turn turn JOIN battles_battle battle ON battle.id = battle_id ORDER BY 1"
        )
        [(name, memory)] = database.execute(
            "SELECT DISTINCT name, memory FROM battles_character character"
            " JOIN battles_conversation ON character.id = character_id"
        )
        opening = f"You are {name}.\n\n{memory}".replace("{{char}}", name)
        return [(row[0], row[1:3], row[3:]) for row in turns], opening.replace("{{user}}", "User")


@pytest.fixture
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield ""
        return
    with postgresql(tmp_path / "postgresql") as server:
        yield server.new_database()


@EVERY_RELEASE
@pytest.mark.parametrize(
    ("source", "database_url"),
    [
        ("database", "sqlite"),
        ("backup", "sqlite"),
        pytest.param("backup", "postgresql", marks=pytest.mark.services),
    ],
    indirect=["database_url"],
)
def test_a_stored_arena_migrates_and_reads_whole(release, source, database_url, tmp_path):
    site = Site(tmp_path, command=["web"], SECRET_KEY=SECRET_KEY, DATABASE_URL=database_url)
    site.home.mkdir()
    stored = site.home / "ringside.sqlite3" if source == "database" else tmp_path / "stored"
    stored.write_bytes(gzip.decompress((release / "ringside.sqlite3.gz").read_bytes()))
    before = {RENAMED_TABLES.get(name, name): count for name, count in row_counts(stored).items()}
    chats = chats_of_first_release(stored) if release.name == "0.1.0" else None
    site.run(*["migrate"] if source == "database" else ["restore", release / "backup.zip"])

    counts, secrets = inside(site, read_every_row)
    ours = [app for app in apps.get_app_configs() if app.name.startswith("arena.")]
    tables = {name for name in before if name.startswith(tuple(f"{app.label}_" for app in ours))}
    assert [name for name in tables if counts.get(name, 0) < before[name]] == []
    assert {"kestrel-key", "judge-key"} <= secrets
    if chats:
        (replies, opening), (migrated, openings) = chats, inside(site, read_chats)
        assert len(replies) == 12
        assert migrated == replies
        assert {text[: len(opening)] for text, _ in openings} == {"", opening}

    record = recorded(release, "answers.json")
    site.token = record["token"]
    with site:
        assert only_like(record["answers"], answers_of(site)) == record["answers"]


@EVERY_RELEASE
def test_its_votes_are_rated_again_by_todays_workers(release, tmp_path):
    site, record = Site(tmp_path, SECRET_KEY=SECRET_KEY), recorded(release, "answers.json")
    site.run("restore", release / "backup.zip")
    site.token = record["token"]
    counted = [vote for vote in record["answers"]["votes/"] if vote["counted"]]

    def rated():
        return sum(row["num_battles"] for row in site.everything("leaderboard/")) / 2

    with site:
        site.api("POST", f"votes/{counted[0]['id']}/void/")
        wait_for(lambda: rated() == len(counted) - 1, "the ratings")


@pytest.fixture(scope="module")
def schema():
    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True)))


@EVERY_RELEASE
def test_the_api_breaks_no_client(release, schema):
    found = breaking_changes(recorded(release, "openapi.json"), schema)
    assert [change for change in found if not change.endswith(tuple(ANNOUNCED))] == []


def test_each_break_on_purpose_has_its_upgrade_step():
    changelog = " ".join((REPOSITORY / "CHANGELOG.md").read_text().split())
    assert [step for step in ANNOUNCED.values() if step not in changelog] == []


@pytest.mark.parametrize(
    ("place", "value", "finding"),
    [
        ("paths./api/v1/policy/", {}, "PATCH /api/v1/policy/ is gone"),
        ("paths./api/v1/leaderboard/.get.security", [{"bearerAuth": []}], "now needs a token"),
        ("paths./api/v1/leaderboard/.get.parameters", [], "parameters.status is gone"),
        ("components.schemas.Policy.properties.keep_best.type", "string", "changed its type"),
        ("components.schemas.Policy.properties.keep_best.nullable", True, "may be null"),
        ("components.schemas.PatchedPolicyRequest.required", ["dry_run"], "is required"),
        ("components.schemas.PatchedPolicyRequest.properties.keep_best.minimum", 3, "fewer values"),
        ("components.schemas.Policy.properties.novelty", {"type": "string"}, None),
        ("components.schemas.PatchedPolicyRequest.properties.keep_best.minimum", 1, None),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(schema, place, value, finding):
    node = changed = copy.deepcopy(schema)
    *parents, last = place.split(".")
    for key in parents:
        node = node[key]
    node[last] = value
    found = breaking_changes(schema, changed)
    assert any(finding in each for each in found) if finding else found == []
