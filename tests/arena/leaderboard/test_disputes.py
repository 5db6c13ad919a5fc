"""Sources, caps and holds, from stored votes to the operator's pages."""

import itertools
import uuid

import pytest

from arena.accounts.tokens import create_token
from arena.battles.models import Dispute, Vote
from arena.battles.moderation.disputes import dismiss_dispute, reopen_dispute, set_aside_votes
from arena.battles.voting.exclusions import clear_voter
from arena.core.audit import audit_entries
from arena.core.errors import Conflict, Forbidden
from arena.core.policy import update_policy
from arena.leaderboard.retirement.risk import latest_risks
from tests.arena.battles.factories import make_voter
from tests.arena.leaderboard.factories import play, ratings, run_jobs
from tests.arena.leaderboard.retirement.test_retirement import status_of
from tests.arena.submissions.factories import make_submission

pytestmark = pytest.mark.django_db


def network():
    return make_voter(kind="network")


def from_networks(model, rivals, wins, losses, *, networks):
    """Each vote has a cookie of its own. The rivals, outcomes and networks take turns."""
    outcomes = [*itertools.chain(*itertools.zip_longest([1] * wins, [0] * losses))]
    sources = itertools.cycle(networks)
    for won, rival in itertools.product([each for each in outcomes if each is not None], rivals):
        play(model, rival, won, 1 - won, live=True, voters=[make_voter()], source=next(sources))


def trusted(count=5):
    return [make_voter(uuid.uuid4().hex, kind="product") for _ in range(count)]


@pytest.fixture
def victim(trio):
    model = make_submission("victim")
    from_networks(model, trio, 12, 12, networks=[network() for _ in range(23)])
    return model


@pytest.fixture
def dispute(trio, victim):
    from_networks(victim, trio, 0, 50, networks=[network() for _ in range(50)])
    run_jobs()
    return Dispute.objects.get()


def test_cookies_on_one_network_are_one_voter(trio):
    weak = make_submission("weak")
    from_networks(weak, trio, 1, 20, networks=[network()])
    run_jobs()
    assert (status_of(weak), latest_risks().get(submission=weak).voters) == ("deployed", 1)


def test_the_dashboard_says_when_too_few_sources_block_a_retirement(trio, client, operator):
    weak = make_submission("weak")
    from_networks(weak, trio, 1, 20, networks=[network()])
    run_jobs()
    client.force_login(operator)
    page = client.get("/operate/").text
    assert all(text in page for text in ("(1 of 5)", "TRUSTED_PROXIES", "TRUSTED_NETWORKS"))
    update_policy({"min_voters": 1}, actor=None)
    run_jobs()
    assert status_of(weak) == "inactive"
    assert "TRUSTED_PROXIES" not in client.get("/operate/").text


def test_a_network_that_escapes_the_detector_is_still_capped(trio, victim):
    run_jobs()
    honest, attacker = ratings()["victim_v1"].elo_rating, network()
    clear_voter(attacker, actor=None)
    from_networks(victim, trio, 0, 50, networks=[attacker])
    run_jobs()
    assert ratings()["victim_v1"].num_losses == 36 + 150
    assert ratings()["victim_v1"].elo_rating == pytest.approx(honest, abs=15)
    assert (status_of(victim), Dispute.objects.count()) == ("deployed", 0)


def test_one_network_cannot_lift_newcomers_over_the_best(db):
    best, second = make_submission("best"), make_submission("second")
    for _ in range(20):
        play(best, second, 60, 40, live=True, source=network())
    attacker = network()
    for newcomer in map(make_submission, ("ada", "bo", "cy")):
        for rival in (best, second):
            play(newcomer, rival, 80, 20, live=True, source=attacker)
    run_jobs()
    assert (status_of(best), status_of(second)) == ("deployed", "deployed")


def test_forfeits_that_one_network_steers_retire_nobody(trio, victim):
    run_jobs()
    honest, attacker = ratings()["victim_v1"].elo_rating, network()
    for rival in trio:
        play(victim, rival, 0, 100, live=True, source=attacker, is_forfeit=True)
    run_jobs()
    assert ratings()["victim_v1"].elo_rating == pytest.approx(honest, abs=15)
    assert status_of(victim) == "deployed"


def test_guests_on_many_networks_retire_a_weak_model(trio):
    weak = make_submission("weak")
    from_networks(weak, trio, 0, 20, networks=[network() for _ in range(20)])
    run_jobs()
    assert status_of(weak) == "inactive"


def test_imported_votes_have_no_say_in_retirement(trio, victim):
    for rival in trio:
        play(victim, rival, 5, 200)
    run_jobs()
    assert ratings()["victim_v1"].rank == 4
    assert status_of(victim) == "deployed"


def test_imported_votes_save_no_model(trio, loser):
    for rival in trio:
        play(loser, rival, 200, 5)
    run_jobs()
    assert status_of(loser) == "inactive"


def test_a_shift_holds_the_retirement(dispute, victim):
    risk = latest_risks().get(submission=victim)
    assert (status_of(victim), risk.action, dispute.holds) == ("deployed", "at_risk", ["victim_v1"])
    assert "on hold" in risk.reason


def test_the_board_and_the_api_mark_the_model_disputed(dispute, client):
    rows = client.get("/api/v1/leaderboard/").json()["results"]
    assert [row["submission_id"] for row in rows if row["disputed"]] == ["victim_v1"]
    assert client.get("/leaderboard/").text.count(">Disputed<") == 1


def test_setting_the_votes_aside_restores_the_rating_and_can_be_undone(dispute, victim, operator):
    buried = ratings()["victim_v1"].elo_rating
    set_aside_votes(dispute, actor=operator)
    run_jobs()
    assert Vote.objects.filter(excluded_reason="disputed").count() == pytest.approx(150, abs=6)
    assert ratings()["victim_v1"].elo_rating == pytest.approx(1000, abs=20)
    assert not ratings()["victim_v1"].disputed
    reopen_dispute(dispute, actor=operator)
    run_jobs()
    assert ratings()["victim_v1"].elo_rating == pytest.approx(buried)
    assert (status_of(victim), Dispute.objects.get().state) == ("deployed", "open")


def test_trusted_votes_are_never_set_aside(dispute, trio, victim, operator):
    votes = play(victim, trio[0], 2, 2, live=True, voters=trusted())
    set_aside_votes(dispute, actor=operator)
    assert all(Vote.objects.get(pk=vote.pk).counted for vote in votes)


def test_an_attack_that_goes_on_is_disputed_again(dispute, trio, victim, operator):
    set_aside_votes(dispute, actor=operator)
    from_networks(victim, trio, 0, 50, networks=[network() for _ in range(50)])
    run_jobs()
    assert list(Dispute.objects.order_by("pk").values_list("state", flat=True)) == [
        "set_aside",
        "open",
    ]
    assert status_of(victim) == "deployed"


def test_dismissing_the_doubt_lets_the_model_retire(dispute, victim, operator):
    dismiss_dispute(dispute, actor=operator)
    run_jobs()
    assert status_of(victim) == "inactive"


def test_an_undone_dismissal_holds_again(dispute, victim, operator):
    dismiss_dispute(dispute, actor=operator)
    reopen_dispute(dispute, actor=operator)
    run_jobs()
    assert status_of(victim) == "deployed"


def test_trusted_voters_who_confirm_the_shift_lift_the_hold(dispute, trio, victim):
    voters = trusted()
    for rival in trio:
        play(victim, rival, 0, 15, live=True, voters=voters)
    run_jobs()
    assert (status_of(victim), Dispute.objects.get().state) == ("inactive", "lapsed")


def test_settling_twice_is_recorded_once_and_a_second_way_is_refused(dispute, operator, developer):
    with pytest.raises(Forbidden):
        set_aside_votes(dispute, actor=developer)
    for _ in range(2):
        set_aside_votes(dispute, actor=operator)
    assert audit_entries("set votes aside").count() == 1
    with pytest.raises(Conflict, match="undo that first"):
        dismiss_dispute(dispute, actor=operator)


def test_an_operator_sees_the_evidence_and_settles_it(dispute, client, operator):
    client.force_login(operator)
    path = f"/operate/disputes/{dispute.pk}/"
    assert all(path in client.get(page).text for page in ("/operate/", "/operate/disputes/"))
    page = client.get(path).text
    assert "<polyline" in page
    assert "It scored 0% in" in page
    page = client.post(f"{path}change/", {"action": "set-aside"}, follow=True).text
    assert "The suspect votes no longer count." in page
    assert "It scored 0% in" in page


def test_the_api_lists_and_settles_disputes(dispute, client, operator):
    headers = {"Authorization": f"Bearer {create_token(operator, name='test', actor=operator)}"}
    (row,) = client.get("/api/v1/disputes/?state=open", headers=headers).json()["results"]
    assert (row["submission_id"], row["holds"]) == ("victim_v1", ["victim_v1"])
    path = f"/api/v1/disputes/{row['id']}/dismiss/"
    settled = client.post(path, {}, "application/json", headers=headers).json()
    assert settled["state"] == "dismissed"
