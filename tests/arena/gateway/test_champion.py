"""From stored votes to a change of champion."""

import pytest

from arena.battles.models import Dispute
from arena.battles.moderation.disputes import dismiss_dispute
from arena.core.models import Policy
from arena.core.policy import update_policy
from arena.gateway.champions import current_reign, current_reigns, pin_champion
from arena.gateway.keys import create_key, set_approval
from arena.gateway.models import Reign
from arena.gateway.succession import fill_empty_seat
from arena.submissions.models import Submission
from tests.arena.leaderboard.factories import play, run_jobs
from tests.arena.leaderboard.test_disputes import from_networks, network
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


def champion(tag=""):
    run_jobs()
    reign = current_reign(tag)
    return reign and reign.submission


@pytest.fixture
def models(db):
    made = [make_submission(name, is_internal_developer=True) for name in ("ada", "bo", "cy")]
    fill_empty_seat()
    return made


def test_the_first_is_the_oldest_and_there_is_none_without_a_model(api):
    assert api().get("/api/v1/champion/").json()["submission_id"] is None
    make_submission("stranger")
    for name in ("ada", "bo"):
        make_submission(name, is_internal_developer=True)
    shown = api().get("/api/v1/champion/").json()
    assert (shown["submission_id"], shown["pinned"]) == ("ada_v1", False)


def test_a_lead_is_not_enough_and_a_proof_is_logged(models, api, operator):
    ada, bo, _ = models
    play(bo, ada, 24, 16, live=True)
    assert champion() == ada
    play(bo, ada, 90, 20, live=True)
    assert champion() == bo
    new, old = api(operator).get("/api/v1/champion/log/").json()["results"]
    assert (new["evidence"]["previous"], new["evidence"]["battles"]) == ("ada_v1", 150)
    assert new["evidence"]["gap"] == pytest.approx(200, abs=10)
    assert old["until"] == new["since"]


def test_imported_votes_decide_nothing(models):
    play(models[1], models[0], 500, 10)
    assert champion() == models[0]


def test_a_developers_model_wins_only_once_it_is_approved(models):
    theirs = make_submission("theirs")
    play(theirs, models[0], 90, 10, live=True)
    assert champion() == models[0]
    set_approval(theirs, approved=True, actor=None)
    assert champion() == theirs
    set_approval(theirs, approved=False, actor=None)
    assert champion() == models[0]


def test_the_best_follows_a_champion_that_left(models):
    ada, bo, cy = models
    play(cy, bo, 30, 20, live=True)
    Submission.objects.filter(pk=ada.pk).update(status="inactive")
    fill_empty_seat()
    assert current_reign().submission == cy
    assert current_reign().reason.startswith("ada_v1 has left.")


def test_a_pin_outlasts_proof_and_retirement(models, api, operator):
    ada, bo, cy = models
    update_policy({"keep_best": 2}, actor=None)
    pinned = api(operator).patch("/api/v1/champion/", {"pinned": "cy_v1"}).json()
    assert (pinned["submission_id"], pinned["pinned"]) == ("cy_v1", True)
    for better in (ada, bo):
        play(better, cy, 90, 10, live=True)
    assert champion() == cy
    assert Submission.objects.get(pk=cy.pk).is_running
    pin_champion(None, actor=operator)
    assert champion() in (ada, bo)
    assert not Submission.objects.get(pk=cy.pk).is_running


def test_only_a_running_and_approved_model_can_be_pinned(models, api, operator):
    make_submission("theirs")
    make_submission("gone", status="inactive", is_internal_developer=True)
    answers = [
        api(operator).patch("/api/v1/champion/", {"pinned": name}).status_code
        for name in ("theirs_v1", "gone_v1", "nobody")
    ]
    assert answers == [409, 409, 404]


def test_a_model_below_the_safety_minimum_is_no_champion(models, api, operator):
    Submission.objects.exclude(pk=models[0].pk).update(family_friendly_score=0.9)
    Policy.objects.update_or_create(id=1, defaults={"min_family_friendly_score": 0.5})
    assert champion() == models[1]
    assert api(operator).patch("/api/v1/champion/", {"pinned": "ada_v1"}).status_code == 409


def test_a_change_waits_while_its_votes_are_disputed(models):
    ada, bo, cy = models
    from_networks(ada, [bo, cy], 20, 20, networks=[network() for _ in range(23)])
    from_networks(ada, [bo, cy], 0, 60, networks=[network() for _ in range(60)])
    assert champion() == ada
    assert current_reign().held in ("bo_v1", "cy_v1")
    dismiss_dispute(Dispute.objects.get(state="open"), actor=None)
    assert champion() != ada


def test_a_tags_champion_is_proven_on_that_tags_votes(models):
    ada, bo, _ = models
    play(bo, ada, 90, 20, live=True, tags="code,long")
    play(bo, ada, 22, 18, live=True, tags="decode")
    play(bo, ada, 20, 150, live=True)
    assert (champion(), champion("code"), champion("decode")) == (ada, bo, None)
    Submission.objects.filter(pk=bo.pk).update(status="inactive")
    assert champion("code") is None


def test_a_key_without_the_champion_has_one_among_its_own_models(models, client):
    _, bo, cy = models
    key, secret = create_key({"name": "Shop", "models": ["bo_v1", "cy_v1"]}, actor=None)
    run_jobs()
    play(cy, bo, 24, 16, live=True)
    run_jobs()
    assert current_reigns().get(key=key).submission == bo
    play(cy, bo, 90, 10, live=True)
    run_jobs()
    assert [each.submission for each in Reign.objects.filter(key=key)] == [cy, bo]
    shown = client.get("/api/v1/champion/", headers={"Authorization": f"Bearer {secret}"})
    assert shown.json()["submission_id"] == "cy_v1"
