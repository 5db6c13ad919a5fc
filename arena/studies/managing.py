"""Finding, closing and deleting studies, and their invitations."""

from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from arena.accounts.links import site_url
from arena.accounts.models import User
from arena.core.audit import record_action
from arena.core.database import write_transaction
from arena.core.errors import Conflict, NotFound
from arena.evaluations.models import Reply, Run
from arena.studies.making.preparing import runs_of
from arena.studies.models import Invitation, State, Study, Winner, new_code

MAX_VOTERS = 1000
DEAD_LINK = "This link was withdrawn, or its study was deleted. Ask the organiser for a new one."


def studies_of(user: User) -> QuerySet[Study]:
    """A study is its owner's and the operators' alone."""
    studies = Study.objects.select_related("prompt_set", "owner")
    return studies if user.is_operator else studies.filter(owner=user)


def find_study(study_id: int, user: User) -> Study:
    if study := studies_of(user).filter(pk=study_id).first():
        return study
    raise NotFound("There is no such study.")


def find_by_link(code: str) -> Study:
    if study := Study.objects.filter(code=code, owner__is_active=True).first():
        return study
    raise NotFound(DEAD_LINK)


def find_voter(code: str) -> Invitation:
    rows = Invitation.objects.filter(code=code, withdrawn_at=None, study__owner__is_active=True)
    if voter := rows.select_related("study__prompt_set").first():
        return voter
    raise NotFound(DEAD_LINK)


def link_of(request: HttpRequest, holder: Study | Invitation) -> str:
    page = "studies:join" if isinstance(holder, Study) else "studies:vote"
    return site_url(request, reverse(page, args=[holder.code]))


def voters_of(study: Study) -> QuerySet[Invitation]:
    counted = ~Q(tasks__winner__in=["", Winner.SKIP])
    return study.invitations.annotate(votes=Count("tasks", filter=counted)).order_by("pk")


def lock_study(study: Study) -> str:
    """Returns its present state. Call it in a transaction."""
    rows = Study.objects.select_for_update(no_key=True).filter(pk=study.pk)
    if state := rows.values_list("state", flat=True).first():
        return state
    raise NotFound("There is no such study.")


@write_transaction()
def invite(study: Study, name: str, *, or_find: bool = False) -> Invitation:
    lock_study(study)
    if voter := study.invitations.filter(name=name).first():
        if or_find:
            return voter
        raise Conflict("Someone in this study has that name. Give another, or use their own link.")
    if study.invitations.count() >= MAX_VOTERS:
        raise Conflict(f"A study has at most {MAX_VOTERS:,} voters.")
    return study.invitations.create(name=name)


@write_transaction()
def withdraw(study: Study, invitation_id: int, *, discard_votes: bool, actor: User) -> None:
    lock_study(study)
    if not (voter := study.invitations.filter(pk=invitation_id).first()):
        raise NotFound("There is no such invitation.")
    study.invitations.filter(pk=voter.pk, withdrawn_at=None).update(withdrawn_at=timezone.now())
    detail = f"{voter}{', with its votes' if discard_votes else ''}"
    record_action(actor, "withdraw study invitation", target=study, detail=detail)
    if discard_votes:
        voter.delete()


@write_transaction()
def renew_link(study: Study, *, actor: User) -> None:
    """The shared link stops working. Those who joined by it keep their own."""
    study.code = new_code()
    Study.objects.filter(pk=study.pk).update(code=study.code)
    record_action(actor, "renew study link", target=study)


@write_transaction()
def set_closed(study: Study, closed: bool, *, actor: User) -> None:
    before, study.state = lock_study(study), State.CLOSED if closed else State.OPEN
    if before == State.PREPARING:
        raise Conflict("This study has not opened yet.")
    if before != study.state:
        study.save(update_fields=["state"])
        record_action(actor, "close study" if closed else "reopen study", target=study)


@write_transaction()
def delete_study(study: Study, *, actor: User) -> None:
    """With its answers, votes and comments, and the prompts that were uploaded for it."""
    lock_study(study)
    study.refresh_from_db(fields=["judge_run"])
    runs, prompt_set = [run.pk for run in runs_of(study)], study.prompt_set
    record_action(actor, "delete study", target=study)
    study.delete()
    Run.objects.filter(pk__in=runs).delete()
    if not prompt_set.listed:
        Reply.objects.filter(prompt__prompt_set=prompt_set).delete()
        prompt_set.delete()
