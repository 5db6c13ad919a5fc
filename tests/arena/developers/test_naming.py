"""Every page names a submission the same way, and no two look alike."""

import re

import pytest
from django.urls import reverse
from django.utils.html import strip_tags

from arena.battles.models import Dispute
from arena.submissions.lookup import submissions_named
from arena.submissions.models import Submission
from tests.arena.leaderboard.factories import play, run_jobs
from tests.arena.submissions.factories import make_submission

COMPARE = "/leaderboard/compare/"


def text_of(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text).split())


@pytest.fixture
def twins(developer):
    """Two versions with one display name. The newer has won its only two battles."""
    old, new = (make_submission("cal-bot", owner=developer, model_name="Cal Bot") for _ in "12")
    play(old, make_submission("rival"), 150, 50, live=True)
    play(new, old, 2, live=True)
    run_jobs()
    return old, new


@pytest.mark.parametrize(
    ("submission_id", "model_name", "label"),
    [
        ("cal-bot_v2", "Cal Bot", "Cal Bot (v2)"),
        ("org-cal_v2", "Cal Bot", "Cal Bot (org-cal_v2)"),
        ("cal-bot_v2", "", "cal-bot_v2"),
    ],
)
def test_a_label_adds_what_the_name_leaves_open(submission_id, model_name, label):
    assert Submission(submission_id=submission_id, model_name=model_name).label == label


@pytest.mark.parametrize(
    "path",
    [
        "/leaderboard/",
        "/leaderboard/head-to-head/",
        "/submissions/cal-bot_v1/",
        "/submissions/cal-bot_v1/?tab=battles",
    ],
)
def test_versions_with_one_display_name_are_told_apart(owner, twins, path):
    assert "Cal Bot v2" in text_of(owner.get(path))


@pytest.mark.parametrize(
    ("typed", "versions"),
    [("cal bot", [2, 1]), ("Cal Bot (v1)", [1]), ("CAL-BOT_v2", [2]), ("Cal", []), ("\0", [])],
)
def test_a_submission_is_found_by_any_of_its_names(twins, typed, versions):
    assert [each.version for each in submissions_named(typed)] == versions


@pytest.mark.parametrize(
    ("first", "second", "compared"),
    [
        ("Cal Bot", "rival_v1", ["cal-bot_v2", "rival_v1"]),
        ("Cal Bot", "Cal Bot", ["cal-bot_v2", "cal-bot_v1"]),
        ("Cal Bot", "cal-bot_v2", ["cal-bot_v1", "cal-bot_v2"]),
    ],
)
def test_compare_takes_the_newest_free_version_of_a_name(client, twins, first, second, compared):
    pair = client.get(COMPARE, {"a": first, "b": second}).context["pair"]
    assert [each.submission.submission_id for each in pair] == compared


def test_compare_says_which_version_is_which(client, twins):
    text = text_of(client.get(COMPARE, {"a": "cal-bot_v1", "b": "cal-bot_v2"}))
    assert "Cal Bot (v1)" in text
    assert "Cal Bot (v2)" in text


def test_the_votes_filter_takes_a_display_name(client, operator, twins):
    client.force_login(operator)
    text = text_of(client.get(reverse("battles:votes"), {"submission": "Cal Bot"}))
    assert "Cal Bot (v2) beat Cal Bot (v1)" in text


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true", "HX-Trigger": "board-filters"}])
def test_the_boards_tabs_keep_its_filters(client, twins, headers):
    page = client.get("/leaderboard/?search=cal&status=running&page=1&size=", headers=headers).text
    assert page.count('href="/leaderboard/head-to-head/?search=cal&amp;status=running"') == 1


@pytest.mark.parametrize("path", ["/me/", "/submissions/cal-bot_v2/?tab=versions"])
def test_a_thin_rating_is_marked_and_leads_to_compare(owner, twins, path):
    old, new = twins
    Submission.objects.filter(pk=new.pk).update(previous=old)
    response = owner.get(path)
    assert len(re.findall(r"\d+ Provisional −?\d+ to \d+", text_of(response))) == 1
    assert f"{COMPARE}?a=cal-bot_v2&amp;b=cal-bot_v1" in response.text


def test_another_developers_namesake_is_no_version(client, developer, rival):
    for owner in (developer, rival, developer):
        make_submission("bot", owner=owner)
    context = client.get("/submissions/bot_v1/?tab=versions").context
    versions = [(each.submission.version, each.base) for each in context["versions"]]
    assert versions == [(3, context["submission"]), (1, None)]
    assert [each.submission.version for each in context["namesakes"]] == [2]


def test_names_in_another_script_get_usable_ids_of_their_own(db):
    ids = [make_submission(name).submission_id for name in ("模型", "助手", "模型2", "???", "模型")]
    assert all(re.fullmatch(r"\w+-\d+_v1", each) for each in ids[:4])
    assert ids[4] == ids[0].replace("_v1", "_v2")


def test_a_submissions_page_shows_what_the_board_holds_against_it(client, twins):
    old, _ = twins
    Dispute.objects.create(submission=old, elo=-90, first_vote=1)
    Submission.objects.filter(pk=old.pk).update(latency_p50=1.5, failure_rate=0.25, cut_rate=0)
    text = text_of(client.get("/submissions/cal-bot_v1/"))
    assert "Rating Disputed" in text
    assert "A reply1.5 s25% failed, 0% cut" in text
