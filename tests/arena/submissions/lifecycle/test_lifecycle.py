import pytest

from arena.core.errors import Conflict, Forbidden, InvalidInput
from arena.core.models import AuditEntry
from arena.submissions.lifecycle import actions
from arena.submissions.lifecycle.actions import ACTIONS, allowed_actions
from arena.submissions.lifecycle.roster import dependents_of
from arena.submissions.models import Status
from tests.arena.submissions.factories import make_submission
from tests.arena.submissions.harness import fresh

pytestmark = pytest.mark.django_db

# Status, action: the status and the goal that follow.
LEGAL = {
    ("pending", "cancel"): ("failed", ""),
    ("deployed", "protect"): ("protected", ""),
    ("deployed", "deactivate"): ("inactive", ""),
    ("deployed", "teardown"): ("inactive", "torndown"),
    ("protected", "unprotect"): ("deployed", ""),
    ("protected", "deactivate"): ("inactive", ""),
    ("protected", "teardown"): ("inactive", "torndown"),
    ("inactive", "activate"): ("pending", "deployed"),
    ("inactive", "protect"): ("pending", "protected"),
    ("inactive", "teardown"): ("inactive", "torndown"),
    ("failed", "teardown"): ("failed", "torndown"),
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("status", Status.values)
def test_exactly_the_legal_transitions_are_made(operator, status, action):
    submission = make_submission(status=status)
    assert (action in allowed_actions(submission, operator)) == ((status, action) in LEGAL)
    if (status, action) in LEGAL:
        ACTIONS[action](submission, actor=operator)
    else:
        with pytest.raises(Conflict):
            ACTIONS[action](submission, actor=operator)
    after = fresh(submission)
    assert (after.status, after.goal) == LEGAL.get((status, action), (status, ""))


def test_a_transition_is_recorded_with_its_actor_and_reason(developer):
    submission = make_submission(owner=developer)
    actions.deactivate(submission, actor=developer, reason="Too dull")
    changes = submission.status_changes.values_list("previous_status", "status", "actor", "reason")
    assert list(changes) == [("deployed", "inactive", "developer", "Too dull")]
    assert AuditEntry.objects.filter(action="deactivate submission", target="model_v1").exists()


@pytest.mark.parametrize("action", ACTIONS)
def test_a_rival_may_do_nothing(developer, rival, action):
    submission = make_submission(owner=developer)
    assert allowed_actions(submission, rival) == []
    with pytest.raises(Forbidden):
        ACTIONS[action](submission, actor=rival)


@pytest.mark.parametrize("action", ["protect", "unprotect"])
def test_an_owner_may_not_change_protection(developer, action):
    with pytest.raises(Forbidden):
        ACTIONS[action](make_submission(owner=developer), actor=developer)


@pytest.mark.parametrize("reason", ["x" * 501, "a\0b"])
def test_a_reason_that_cannot_be_stored_is_refused(reason):
    with pytest.raises(InvalidInput, match="reason"):
        actions.deactivate(make_submission(), actor=None, reason=reason)


def test_activating_counts_against_the_cap(developer):
    resting = make_submission(owner=developer, status="inactive")
    for _ in range(3):
        make_submission(owner=developer)
    with pytest.raises(Conflict, match="max_active_per_developer"):
        actions.activate(resting, actor=developer)


def test_cancelling_an_activation_leaves_the_submission_inactive():
    submission = actions.activate(make_submission(status="inactive"), actor=None)
    assert actions.cancel(submission, actor=None).status == "inactive"


def test_a_submission_that_is_being_torn_down_cannot_come_back():
    submission = actions.teardown(make_submission(), actor=None)
    with pytest.raises(Conflict, match="being torn down"):
        actions.activate(submission, actor=None)


def test_retiring_stores_its_evidence_once():
    submission = make_submission()
    outcomes = [actions.retire(submission, reason="Lost.", evidence={"gap": -80}) for _ in "ab"]
    assert outcomes == [True, False]
    assert submission.status_changes.get().evidence == {"gap": -80}


def test_a_submission_protected_a_moment_ago_is_not_retired():
    stale = make_submission()
    actions.protect(stale, actor=None)
    assert not actions.retire(stale, reason="Lost.", evidence={})


@pytest.fixture(params=["reward_model", "guard_model", "member"])
def needed_and_needing(request):
    needed = make_submission("needed")
    if request.param != "member":
        return needed, make_submission("needing", **{request.param: needed})
    blend = make_submission("needing", submission_type="blend")
    blend.members.create(member=needed, weight=1)
    return needed, blend


@pytest.mark.parametrize("action", ["deactivate", "teardown"])
def test_what_a_running_submission_needs_cannot_be_removed(needed_and_needing, action):
    needed, needing = needed_and_needing
    with pytest.raises(Conflict, match="needed by needing_v1"):
        ACTIONS[action](needed, actor=None)
    actions.deactivate(needing, actor=None)
    assert ACTIONS[action](needed, actor=None).status == "inactive"


def test_what_is_needed_is_spared_retirement_until_it_no_longer_is(needed_and_needing):
    needed, needing = needed_and_needing
    assert dependents_of(needed).count() == 1
    assert not actions.retire(needed, reason="Lost.", evidence={})
    assert actions.retire(needing, reason="Lost.", evidence={})
    assert not dependents_of(needed).exists()
    assert actions.retire(needed, reason="Lost.", evidence={})


def test_a_submission_cannot_come_back_without_what_it_needs(needed_and_needing):
    needed, needing = needed_and_needing
    actions.deactivate(needing, actor=None)
    actions.deactivate(needed, actor=None)
    with pytest.raises(Conflict, match="needs needed_v1"):
        actions.activate(needing, actor=None)


def test_the_admin_acts_through_the_same_rules(client, operator):
    running, failed = make_submission(), make_submission(status="failed")
    client.force_login(operator)
    form = {"action": "deactivate", "_selected_action": [running.pk, failed.pk]}
    page = client.post("/admin/submissions/submission/", form, follow=True)
    assert (fresh(running).status, fresh(failed).status) == ("inactive", "failed")
    assert "cannot be deactivated" in page.text
