import pytest

from arena.battles.models import Report, Turn, Vote
from arena.battles.voting.exclusions import flag_voter
from arena.core.models import AuditEntry
from tests.arena.battles.factories import make_live_vote, make_vote, make_voter
from tests.arena.submissions.factories import make_submission


@pytest.fixture
def client(api, operator):
    return api(operator)


@pytest.fixture
def pair(db):
    return make_submission("ada"), make_submission("bo")


def listed(client, route):
    return [row["id"] for row in client.get(f"/api/v1/{route}").json()["results"]]


def test_votes_are_filtered(client, pair):
    live = make_live_vote(*pair)
    leaked = make_live_vote(*pair, excluded_reason="leak")
    imported = make_vote(make_submission("cy"), pair[0], category="poems")
    expected = {
        "": [imported, leaked, live],
        "counted=false": [leaked],
        "counted=true&imported=false": [live],
        "excluded_reason=leak": [leaked],
        f"voter={live.voter_id}": [live],
        "submission=bo_v1": [leaked, live],
        "category=poems": [imported],
        "since=2999-01-01T00:00Z": [],
        "page_size=1&page=2": [leaked],
    }
    for query, votes in expected.items():
        assert listed(client, f"votes/?{query}") == [vote.pk for vote in votes], query


def test_faulty_and_unknown_filters_are_named(client):
    assert set(client.get("/api/v1/votes/?voter=x&countd=1").json()) == {"voter", "countd"}


def test_a_void_can_be_undone(client, pair):
    url = f"/api/v1/votes/{make_live_vote(*pair).pk}"
    voided = client.post(f"{url}/void/", {"reason": "A test"}).json()
    assert (voided["a"], voided["counted"], voided["excluded_reason"]) == (
        "ada_v1",
        False,
        "voided",
    )
    assert client.post(f"{url}/restore/").json()["counted"]
    assert AuditEntry.objects.get(action="void vote").detail == "A test"


def test_an_unknown_vote_is_not_found(client):
    assert client.post(f"/api/v1/votes/{10**30}/void/").status_code == 404


def test_a_flagged_voter_is_listed_until_cleared(client, pair):
    voter = make_live_vote(*pair).voter
    make_voter()
    flag_voter(voter, actor=None, reason="Biased", evidence={"e_value": 500})
    (row,) = client.get("/api/v1/voters/?flagged=true").json()["results"]
    assert (row["flag_evidence"], row["num_excluded"]) == ({"e_value": 500}, 1)
    assert client.post(f"/api/v1/voters/{voter.pk}/clear/").json()["num_excluded"] == 0
    assert listed(client, "voters/?flagged=true") == []


def test_a_ban_can_be_undone(client, pair):
    url = f"/api/v1/voters/{make_live_vote(*pair).voter_id}"
    assert client.post(f"{url}/ban/").json()["banned"]
    assert Vote.objects.get().excluded_reason == "banned"
    client.post(f"{url}/unban/")
    assert Vote.objects.get().counted


def test_a_product_can_find_its_user_and_erase_their_text(client, pair):
    make_live_vote(*pair, voter=make_voter("user-7", kind="product", scope=1))
    other = make_live_vote(*pair)
    (key,) = listed(client, "voters/?kind=product&name=user-7")
    assert client.post(f"/api/v1/voters/{key}/erase/").json()["num_votes"] == 1
    assert Turn.objects.get().battle == other.battle


def test_a_report_is_open_until_resolved(client, pair):
    turn = make_live_vote(*pair).battle.turns.get()
    report = Report.objects.create(turn=turn, side="b", submission=pair[1], reason="Curt")
    (row,) = client.get("/api/v1/reports/?resolved=false").json()["results"]
    assert (row["submission_id"], row["reply"], row["reason"]) == ("bo_v1", "Hey.", "Curt")
    assert client.post(f"/api/v1/reports/{report.pk}/resolve/").json()["resolved_at"]
    assert listed(client, "reports/?resolved=false") == []


@pytest.mark.parametrize("route", ["votes/", "voters/", "reports/"])
def test_only_operators_get_in(api, developer, route):
    assert [api(who).get(f"/api/v1/{route}").status_code for who in (None, developer)] == [401, 403]
