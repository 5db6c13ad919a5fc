import csv
import io
import re
from html import unescape

import pytest
from django.db import connection
from django.template import Context, Template
from django.test.utils import CaptureQueriesContext

from arena.core.policy import update_policy
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.submissions.lifecycle.actions import deactivate, give_up_on
from tests.arena.leaderboard.factories import make_external, play, run_jobs
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db

BOARD = "/leaderboard/"
MATRIX, COMPARE, RETIREMENTS, METHOD = (
    f"{BOARD}{name}/" for name in ("head-to-head", "compare", "retirements", "method")
)
PAGES = [BOARD, MATRIX, COMPARE, RETIREMENTS, METHOD]
ODD_NAMES = ["org/model 7B", "<script>alert(1)</script>", "=1+1", 'a "b" & c?#%', "模型", "../.."]


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())


def text_of(response):
    assert response.status_code == 200
    return words(response.text)


def listed(client, **filters):
    return [row.submission_id for row in client.get(BOARD, filters).context["page"]]


def poll(client, path, shown):
    version = re.search(r'"X-Version": "([^"]+)"', shown.text)[1]
    return client.get(path, headers={"HX-Request": "true", "X-Version": version})


def partial(name, submission):
    template = Template("{% load leaderboard %}{% " + name + " submission %}")
    return words(template.render(Context({"submission": submission})))


@pytest.fixture
def field(developer):
    """Best first: a large model, a retired small one, an imported one, and one with no battle."""
    large = make_submission("zephyr", owner=developer, model_num_parameters=7 * 10**9)
    small = make_submission("mini", model_name="Tiny Bird", model_num_parameters=135 * 10**6)
    [imported] = make_external("Old/Model")
    make_submission("fresh")
    make_submission("judge", submission_type="reward")
    make_submission("broken", status="failed")
    play(large, small, 80, 20)
    play(small, imported, 90, 30)
    deactivate(small, actor=None)
    run_jobs()
    return large, small, imported


@pytest.mark.parametrize("path", PAGES)
def test_an_empty_arena_has_every_page(client, path):
    assert client.get(path).status_code == 200
    recompute_ratings()
    assert client.get(path).status_code == 200


@pytest.mark.parametrize("path", [*PAGES, "/leaderboard.csv"])
def test_pages_refuse_a_post(client, path):
    assert client.post(path).status_code == 405


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["zephyr_v1", "mini_v1", "Old/Model", "fresh_v1"]),
        ({"sort": "celo_rating"}, ["Old/Model", "mini_v1", "zephyr_v1", "fresh_v1"]),
        ({"sort": "name"}, ["fresh_v1", "Old/Model", "mini_v1", "zephyr_v1"]),
        ({"sort": "-num_battles"}, ["mini_v1", "Old/Model", "zephyr_v1", "fresh_v1"]),
        ({"sort": "size"}, ["mini_v1", "zephyr_v1", "Old/Model", "fresh_v1"]),
        ({"status": "not_retired"}, ["zephyr_v1", "Old/Model", "fresh_v1"]),
        ({"status": "external"}, ["Old/Model"]),
        ({"size": "under_1b"}, ["mini_v1"]),
        ({"size": "1b_to_10b", "status": "retired"}, []),
        ({"developer": "developer"}, ["zephyr_v1"]),
        ({"search": "bird TINY"}, ["mini_v1"]),
        ({"search": "%"}, []),
        ({"category": "nothing"}, []),
    ],
)
def test_the_address_chooses_and_orders_the_rows(client, field, filters, expected):
    assert listed(client, **filters) == expected


def test_a_filter_keeps_the_ranks_of_the_whole_board(client, field):
    [row] = client.get(BOARD, {"status": "external"}).context["page"]
    assert row.rank == 3


@pytest.mark.parametrize(
    "filters", [{"status": "bogus"}, {"sort": "secret"}, {"search": "a\0"}, {"category": "x" * 300}]
)
def test_a_faulty_filter_is_named_and_ignored(client, field, filters):
    response = client.get(BOARD, filters)
    assert "errorlist" in response.text
    assert len(response.context["page"]) == 4
    assert client.get("/leaderboard.csv", filters).status_code == 400


def test_a_heading_reverses_the_order_and_keeps_the_filters(client, field):
    page = client.get(BOARD, {"status": "running", "sort": "-num_battles", "page": 1}).text
    assert 'aria-sort="descending"><a href="?status=running&amp;sort=num_battles">Battles' in page


def test_the_board_shows_how_often_a_model_was_tried(client):
    tries = [make_submission("lottery") for _ in range(3)]
    play(*tries[:2], 1)
    recompute_ratings()
    assert text_of(client.get(BOARD)).count("3 attempts") == 3


def test_groups_that_never_met_are_said_plainly(client):
    a, b, c, d = make_external(*"abcd")
    play(a, b, 22, 20)
    play(c, d, 30, 5)
    recompute_ratings()
    assert listed(client) == list("abcd")
    assert "2 groups that have never met" in text_of(client.get(BOARD))
    assert "no path" in text_of(client.get(MATRIX))
    assert "cannot be compared" in text_of(client.get(COMPARE, {"a": "a", "b": "c"}))


def test_excluded_votes_are_counted_by_reason(client, trio):
    play(*trio[:2], 3, excluded_reason="leak")
    play(*trio[:2], 2, excluded_reason="spam, said the file")
    recompute_ratings()
    expected = "3 A reply said which model wrote it. 2 spam, said the file"
    assert expected in text_of(client.get(BOARD))


@pytest.mark.parametrize("path", [BOARD, MATRIX, RETIREMENTS])
def test_a_poll_is_empty_until_something_changes(client, trio, path):
    recompute_ratings()
    shown = client.get(path)
    assert poll(client, path, shown).status_code == 204
    play(*trio[:2], 1)
    recompute_ratings()
    update = poll(client, path, shown)
    assert update.status_code == 200
    assert "<html" not in update.text
    deactivate(trio[0], actor=None)
    assert poll(client, path, update).status_code == 200


@pytest.mark.parametrize(("path", "is_live"), [(BOARD, True), (MATRIX, True), (COMPARE, False)])
def test_only_a_live_page_promises_to_fill_in(client, path, is_live):
    text = text_of(client.get(path))
    assert "No ratings yet" in text
    assert ("fills in by itself" in text) == is_live


@pytest.mark.parametrize("path", [BOARD, MATRIX, COMPARE, RETIREMENTS, "/api/v1/leaderboard/"])
def test_queries_do_not_grow_with_models_or_votes(client, trio, path):
    def count_queries():
        recompute_ratings()
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        assert not any("battles_vote" in query["sql"] for query in queries)
        return len(queries)

    few = count_queries()
    for number in range(12):
        play(make_submission(f"more{number}"), trio[0], 2, 3)
    assert count_queries() == few


def test_a_long_board_comes_in_pages(client):
    hub, *others = make_external(*(f"model {number}" for number in range(130)))
    for other in others:
        play(hub, other, 1, 1)
    recompute_ratings()
    first, second = listed(client), listed(client, page=2)
    assert (len(first), len(set(first + second))) == (100, 130)
    assert listed(client, page="9" * 30) == second
    assert "first 12 of 130 models" in text_of(client.get(MATRIX))


def test_the_matrix_sets_the_observed_beside_the_expected(client, field):
    text = text_of(client.get(MATRIX))
    assert "zephyr_v1 80% exp. 80% 100 battles – exp. 92% never met" in text
    assert "Tiny Bird mini_v1 20% exp. 20% 100 battles 75% exp. 75% 120 battles" in text


def test_a_comparison_names_the_leader_whichever_comes_first(client, field):
    text = text_of(client.get(COMPARE, {"a": "mini_v1", "b": "zephyr_v1"}))
    assert "zephyr_v1 is better than Tiny Bird" in text
    assert re.search(r"by 24[01] Elo, .* between \d\d and 3\d\d\.", text)
    assert "won 80, tied 0 and lost 20" in text


def test_a_narrow_lead_is_too_close_to_call(client):
    play(*make_external("a", "b"), 11, 9)
    recompute_ratings()
    assert "Too close to call" in text_of(client.get(COMPARE))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("nobody", "No model has this name or id"),
        ("fresh_v1", "no battle yet"),
        ("zephyr_v1", "two different models"),
        ("a\0", "Null characters"),
    ],
)
def test_a_comparison_says_what_is_wrong_with_a_choice(client, field, other, message):
    assert message in text_of(client.get(COMPARE, {"a": "zephyr_v1", "b": other}))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_stays_text(client, name):
    odd, plain = make_external(name, "plain")
    play(odd, plain, 2, 1, category=name)
    run_jobs()
    for path in (BOARD, MATRIX, COMPARE):
        response = client.get(path, {"a": name, "search": name, "category": name})
        assert name in text_of(response)
        assert "<script>alert" not in response.text
    assert name in partial("head_to_head", plain)


def test_the_csv_keeps_formulas_inert_and_numbers_numbers(client, settings):
    settings.RINGSIDE_ANCHOR = ("=1+1", -5.0)
    play(*make_external("=1+1", "模型, 2"), 30, 1)
    recompute_ratings()
    content = client.get("/leaderboard.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(content)))
    assert [row["display_name"] for row in rows] == ["'=1+1", "模型, 2"]
    assert float(rows[0]["elo_rating"]) == -5


def test_the_json_download_is_the_api_with_the_same_filters(client, field):
    filters = {"status": "not_retired", "sort": "name"}
    download = client.get("/leaderboard.json", filters).json()["results"]
    assert download == client.get("/api/v1/leaderboard/", filters).json()["results"]
    assert len(download) == 3


def test_a_retirement_is_public_with_its_evidence(client, loser):
    run_jobs()
    for text in (text_of(client.get(RETIREMENTS)), partial("retirement_evidence", loser)):
        assert "proves it weaker with 95% confidence" in text
        assert re.search(r"Gap −4\d\d Standard error \d+ Battles 120 Voters 30", text)


def test_a_gap_that_is_not_the_difference_of_the_ratings_is_explained(client, trio, loser):
    hopeless = make_submission("hopeless")
    play(hopeless, trio[0], 0, 40, live=True)
    run_jobs()
    assert "smaller and surer" in partial("retirement_evidence", hopeless)
    assert "smaller and surer" not in partial("retirement_evidence", loser)


def test_a_withdrawal_is_listed_without_its_owners_reason(client, trio, operator):
    deactivate(trio[0], actor=operator, reason="Our key leaked.")
    text = text_of(client.get(RETIREMENTS))
    assert "It was withdrawn" in text
    assert "leaked" not in text


def test_a_model_whose_server_was_given_up_on_was_not_withdrawn(client, trio):
    give_up_on(trio[0], "Its server kept crashing.")
    assert "The arena could no longer run it" in text_of(client.get(RETIREMENTS))


def test_a_model_at_risk_is_shown_with_the_battles_left(client, loser):
    update_policy({"min_battles": 150}, actor=None)
    run_jobs()
    for text in (text_of(client.get(RETIREMENTS)), partial("retirement_evidence", loser)):
        assert "about 30 more battles" in text


def test_a_dry_run_is_shown(client, loser):
    update_policy({"dry_run": True}, actor=None)
    run_jobs()
    assert "Would have been retired weak_v1" in text_of(client.get(RETIREMENTS))


def test_the_method_quotes_the_policy_in_force(client):
    update_policy({"keep_best": 7, "confidence": 0.995}, actor=None)
    text = text_of(client.get(METHOD))
    assert "keeps its best 7 models" in text
    assert "99.5% confidence" in text


def test_a_submissions_parts_show_its_record(field):
    small = field[1]
    assert "110 won, 0 tied, 110 lost" in partial("rating_summary", small)
    assert "Old/Model 90–0–30 75% 75% zephyr_v1 20–0–80" in partial("head_to_head", small)
    assert "Show as a table" in partial("rating_history", small)


@pytest.mark.parametrize("name", ["rating_summary", "rating_history", "head_to_head"])
def test_a_submissions_parts_wait_for_its_first_vote(name):
    assert re.search("first vote|no other model yet", partial(name, make_submission()))
