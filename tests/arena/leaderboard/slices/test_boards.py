from datetime import UTC, datetime

import pytest
from asgiref.sync import async_to_sync
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena.battles.models import Vote
from arena.leaderboard.models import Snapshot
from arena.leaderboard.slices import snapshots
from arena.leaderboard.slices.forms import read_slice
from arena.leaderboard.slices.selection import tagged_votes
from arena.leaderboard.tasks import label_votes
from arena.leaderboard.vote_cache.loading import load_vote_cache
from tests.arena.leaderboard.factories import make_external, play, ratings, run_jobs

URL = "/api/v1/leaderboard/"
MARCH, APRIL = datetime(2026, 3, 31, 23, 59, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC)


@pytest.fixture
def pair(db):
    """`a` wins 45 votes of March, and `b` 25 of April."""
    a, b = make_external("a", "b")
    march = {"tags": "code,pro", "language": "en", "topic": "coding", "category": "Été"}
    play(a, b, 40, 5, created_at=MARCH, **march)
    play(a, b, 5, 20, created_at=APRIL, tags="pro,qr code", language="fr", category="été")
    play(a, b, 1, created_at=None)
    run_jobs()
    return a, b


CASES = [
    ({"tag": "Code"}, "a", 45),
    ({"tag": "qr  code"}, "b", 25),
    ({"tag": "pro"}, "a", 70),
    ({"tag": "pro", "language": "French"}, "b", 25),
    ({"language": "en-GB"}, "a", 45),
    ({"topic": "coding"}, "a", 45),
    ({"until": "2026-03-31"}, "a", 45),
    ({"until": "2026-04-01T02:00+02:00"}, "a", 45),
    ({"since": "2026-04-01"}, "b", 25),
    ({"since": "0001-01-01", "until": "9999-12-31"}, "a", 70),
    ({"category": "ÉTÉ"}, "a", 70),
    ({"category": "ÉTÉ", "since": "2026-04-01"}, "b", 25),
]


def test_a_slice_is_rated_on_its_own_votes(pair, client):
    for filters, leader, votes in CASES:
        best = client.get(URL, filters).json()["results"][0]
        assert (best["submission_id"], best["num_battles"]) == (leader, votes), filters
        download = client.get("/leaderboard.json", filters).json()["results"][0]
        assert download["elo_rating"] == best["elo_rating"]


def test_an_export_holds_the_votes_that_the_board_rates(pair):
    for filters, _, votes in CASES:
        chosen = read_slice(filters)
        keys = chosen.of_table(Vote.objects.order_by("pk")).values_list("pk", flat=True)
        assert list(keys) == chosen.of_cache(load_vote_cache()).counted_ids.tolist(), filters
        assert len(keys) == votes


def test_a_slice_has_the_ratings_of_an_arena_with_only_its_votes(db):
    a, b, c = make_external("a", "b", "c")
    play(a, b, 9, 4, 2, tags="code")
    play(b, c, 7, 6, tags="code")
    run_jobs()
    alone = [(row.elo_rating, row.elo_lower) for row in ratings().values()]
    play(c, a, 50, tags="poems")
    run_jobs()
    assert [(row.elo_rating, row.elo_lower) for row in ratings(tag="code").values()] == alone


def test_a_slice_follows_new_votes(pair):
    ratings(tag="code")
    play(*pair, 2, tags="code")
    run_jobs()
    assert ratings(tag="code")["a"].num_battles == 47
    assert ratings()["a"].num_battles == 73


def test_a_slice_is_rated_once_until_the_votes_change(pair):
    for _ in range(3):
        ratings(tag="code")
    assert Snapshot.objects.exclude(slice="").count() == 1


def test_a_vote_costs_the_same_however_many_slices_have_boards(pair):
    def queries_for_a_vote(**labels):
        play(*pair, 1, **labels)
        with CaptureQueriesContext(connection) as queries:
            run_jobs()
        return len(queries)

    for _ in range(3):  # From then on, each vote also drops old snapshots.
        queries_for_a_vote()
    # The least of a few, as some votes also add a point to the history.
    plain = min(queries_for_a_vote() for _ in range(4))
    for tag in "abcdefghij":
        play(*pair, 1, tags=tag)
        ratings(tag=tag)
    assert min(queries_for_a_vote(tags="a,b,c,d,e,f,g,h,i,j") for _ in range(4)) <= plain + 6


def test_only_so_many_slices_are_kept(pair, monkeypatch):
    monkeypatch.setattr(snapshots, "SLICES_KEPT", 2)
    for day in range(1, 5):
        ratings(since=f"2026-01-0{day}")
    assert Snapshot.objects.exclude(slice="").count() == 2
    assert ratings(since="2026-01-01")["a"].num_battles == 70


def test_one_address_gets_only_so_many_new_slices(pair, client, monkeypatch):
    monkeypatch.setattr(snapshots, "FITS_PER_ADDRESS", "2/hour")
    statuses = [client.get(URL, {"tag": tag}).status_code for tag in "abca"]
    assert statuses == [200, 200, 429, 200]


def test_a_category_outside_the_largest_is_rated_on_request(pair, monkeypatch):
    monkeypatch.setattr("arena.leaderboard.compute.variants.MAX_CATEGORIES", 1)
    play(*pair, 3, category="Rare")
    run_jobs()
    assert ratings(category="rare")["a"].num_battles == 3


@pytest.mark.parametrize(
    "query",
    [
        {"langauge": "en"},
        {"since": "yesterday"},
        {"since": "0001-01-01T00:00+05:00"},
        {"until": "2026-01-01", "since": "2026-01-02"},
        {"tag": "a,b"},
        {"tag": "x" * 65},
        {"language": "a\0"},
    ],
)
def test_a_faulty_or_unknown_filter_is_named(db, client, query):
    response = client.get(URL, query | {"page": 1, "page_size": 5})
    assert (response.status_code, list(response.json())) == (400, list(query)[:1])


def test_the_page_offers_the_labels_that_votes_have(pair, client):
    label_votes()
    page = client.get("/leaderboard/", {"language": "French"}).text
    assert '<option value="fr" selected>French</option>' in page
    assert '<option value="qr code">' in page
    assert "25 counted votes" in page


def test_the_page_says_when_no_vote_matches(pair, client):
    assert "No votes match" in client.get("/leaderboard/", {"tag": "<b>"}).text


def test_the_page_names_a_faulty_filter(pair, client):
    page = client.get("/leaderboard/", {"since": "soon", "tag": "a,b"}).text
    assert "Write a day like" in page
    assert "Name one tag." in page


def test_imported_votes_have_no_say_in_a_tags_champion(pair):
    play(*pair, 3, live=True, tags="code")
    run_jobs()
    assert tagged_votes(load_vote_cache(), "Code").battles().num_battles == 3


@pytest.mark.django_db(transaction=True)
def test_an_export_takes_the_boards_filters(pair, api, operator):
    async def body(response):
        return b"".join([chunk async for chunk in response.streaming_content])

    response = api(operator).get("/api/v1/export/", {"tag": "code", "until": "2026-03-31"})
    assert async_to_sync(body)(response).count(b"\n") == 45
