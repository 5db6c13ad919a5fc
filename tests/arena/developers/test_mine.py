from arena.accounts.models import ApiToken, User
from arena.accounts.tokens import create_token, user_of_token
from arena.battles.models import Turn, Vote
from arena.submissions.intake.creation import create_submission
from arena.submissions.models import StatusChange, Submission
from tests.arena.battles.factories import make_live_vote, make_voter
from tests.arena.submissions.factories import make_submission


def delete_account(client, name="developer"):
    return client.post("/me/delete/", {"username": name})


def test_a_token_is_shown_once_and_stored_hashed(owner, developer):
    response = owner.post("/me/tokens/", {"name": "laptop"})
    token = response.context["new_token"]
    assert user_of_token(token) == developer
    assert "no-store" in response["Cache-Control"]
    assert token not in owner.get("/me/").text + str(ApiToken.objects.values().get())


def test_only_its_holder_revokes_a_token(client, developer, rival):
    token = create_token(developer, name="laptop", actor=developer)
    route = f"/me/tokens/{ApiToken.objects.get().pk}/revoke/"
    client.force_login(rival)
    assert client.post(route).status_code == 404
    client.force_login(developer)
    client.post(route)
    assert user_of_token(token) is None


def test_tokens_are_capped(owner):
    pages = [owner.post("/me/tokens/", {"name": "laptop"}) for _ in range(21)]
    assert "Revoke one first" in pages[-1].text
    assert ApiToken.objects.count() == 20


def test_deleting_needs_the_name(owner):
    assert "not your user name" in delete_account(owner, "someone").text


def test_deleting_stops_submissions_and_keeps_votes_and_pages(owner, developer, alpha):
    pending = create_submission({"model_repo": "org/m"}, actor=developer)
    make_live_vote(alpha, make_submission("beta"))
    delete_account(owner)
    alpha.refresh_from_db()
    pending.refresh_from_db()
    assert (alpha.status, pending.status, bool(alpha.secret)) == ("inactive", "failed", False)
    assert Vote.objects.get().counted
    assert owner.get("/submissions/alpha_v1/").status_code == 200


def test_deleting_erases_the_accounts_conversations_only(owner, developer, alpha):
    beta = make_submission("beta")
    make_live_vote(alpha, beta, voter=make_voter(user=developer))
    others = make_live_vote(alpha, beta)
    delete_account(owner)
    assert (Turn.objects.get().battle, Vote.objects.count()) == (others.battle, 2)


def test_a_name_taken_again_inherits_nothing(owner, developer, api):
    create_submission({"model_repo": "org/m"}, actor=developer)
    token = create_token(developer, name="laptop", actor=developer)
    delete_account(owner)
    newcomer = User.objects.create_user("developer")
    assert api(newcomer).get("/api/v1/submissions/org-m_v1/logs/").status_code == 403
    assert user_of_token(token) is None
    assert not Submission.objects.filter(developer_uid="developer").exists()
    assert not StatusChange.objects.filter(actor="developer").exists()


def test_the_only_operator_cannot_leave(client, operator):
    client.force_login(operator)
    assert "only operator" in delete_account(client, "operator").text
