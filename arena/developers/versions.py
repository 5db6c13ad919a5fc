"""A submission's other versions, and what each one changed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Q

from arena.developers.facts import Facts, recipe_facts
from arena.leaderboard.standings import standings_of
from arena.submissions.lookup import submitted
from arena.submissions.models import Submission

MAX_VERSIONS = 50


class Change(NamedTuple):
    field: str
    before: str
    after: str


@dataclass(frozen=True)
class Version:
    submission: Submission
    standing: dict[str, Any]
    base: Submission | None
    changes: list[Change]
    rated_base: Submission | None = None


def versions_of(submission: Submission) -> list[Version]:
    """Newest first. Each is compared with the one it was made from, or else the one before it."""
    rows = _family(submission)
    standings = standings_of(rows)
    by_pk = {row.pk: row for row in rows}
    versions = []
    for before, row in zip([None, *rows], rows, strict=False):
        base = (by_pk.get(row.previous_id) or row.previous) if row.previous_id else before
        changes = changes_between(before=base, after=row) if base else []
        rated_base = base if base and standings.get(base.pk, {}).get("num_battles") else None
        versions.append(Version(row, standings[row.pk], base, changes, rated_base))
    return versions[::-1]


def namesakes_of(submission: Submission) -> list[Version]:
    """What other developers have submitted under its name, which is no change to it."""
    others = submitted().filter(name=submission.name).exclude(_same_developer(submission))
    rows = list(
        others.exclude(pk__in=[row.pk for row in _family(submission)]).order_by("-id")[
            :MAX_VERSIONS
        ]
    )
    standings = standings_of(rows)
    return [Version(row, standings[row.pk], None, []) for row in rows]


def changes_between(*, before: Submission, after: Submission) -> list[Change]:
    old, new = _recipe(before), _recipe(after)
    changes = [Change(name, old.get(name, ""), new.get(name, "")) for name in new | old]
    return [change for change in changes if change.before != change.after]


def _same_developer(submission: Submission) -> Q:
    return Q(developer_uid=submission.developer_uid)


def _recipe(submission: Submission) -> Facts:
    sections = recipe_facts(submission).values()
    return {name: text for facts in sections for name, text in facts.items()}


def _family(submission: Submission) -> list[Submission]:
    """Its developer's with its name, and those that resubmitting has tied to it. By age."""
    ancestors = [submission]
    while (previous := ancestors[-1].previous) and len(ancestors) < MAX_VERSIONS:
        ancestors.append(previous)
    related = (Q(name=submission.name) & _same_developer(submission)) | Q(previous=submission)
    rows = submitted().select_related("reward_model", "guard_model")
    rows = rows.prefetch_related("members__member").order_by("-id")
    family = {
        *rows.filter(pk__in=[row.pk for row in ancestors]),
        *rows.filter(related)[:MAX_VERSIONS],
    }
    return sorted(family, key=lambda row: row.pk)
