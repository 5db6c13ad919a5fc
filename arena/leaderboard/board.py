"""The leaderboard's rows: which models, in which order. Pages, downloads and the API share it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import (
    Case,
    Exists,
    Expression,
    F,
    FilteredRelation,
    IntegerField,
    OrderBy,
    OuterRef,
    Q,
    QuerySet,
    Value,
    When,
)
from django.db.models.functions import Coalesce, Lower, NullIf

from arena.battles.moderation.disputes import open_disputes
from arena.core.database import containing
from arena.leaderboard.groups import own_group
from arena.leaderboard.models import Snapshot
from arena.leaderboard.reply_figures import FIGURE_FIELDS
from arena.leaderboard.slices.selection import EVERYTHING, Slice
from arena.leaderboard.slices.snapshots import snapshot_of
from arena.leaderboard.standings import (
    RUNNING_RANK_FIELDS,
    STANDING_FIELDS,
    UNRATED,
    latest_snapshot,
    rank_shifts,
)
from arena.submissions.models import HELPER_TYPES, RUNNING, Status, Submission

BILLION = 10**9
RETIRED = (Status.INACTIVE, Status.TORNDOWN)
ROW_FIELDS = (
    *("submission_id", "display_name", "status"),
    *STANDING_FIELDS,
    *("attempts", "developer_uid", "model_size"),
    *FIGURE_FIELDS,
    *RUNNING_RANK_FIELDS,
    "disputed",
)


class Option(NamedTuple):
    label: str
    condition: Q


STATUSES = {
    "not_retired": Option("Hide retired", ~Q(status__in=[*RETIRED, Status.FAILED])),
    "running": Option("Battling now", Q(status__in=RUNNING)),
    "retired": Option("Retired", Q(status__in=RETIRED)),
    **{status.value: Option(status.label, Q(status=status)) for status in Status},
}
SIZES = {
    "under_1b": Option("Under 1B", Q(model_num_parameters__lt=BILLION)),
    "1b_to_10b": Option("1B to 10B", Q(model_num_parameters__range=(BILLION, 10 * BILLION - 1))),
    "10b_to_40b": Option(
        "10B to 40B", Q(model_num_parameters__range=(10 * BILLION, 40 * BILLION - 1))
    ),
    "over_40b": Option("40B and up", Q(model_num_parameters__gte=40 * BILLION)),
    "unknown": Option("Not known", Q(model_num_parameters=None)),
}
SORT_KEYS: dict[str, F | Expression] = {
    "name": Lower(Coalesce(NullIf("model_name", Value("")), "submission_id")),
    "size": F("model_num_parameters"),
    **{
        name: F(name)
        for name in ("celo_rating", "elo_rating", "num_battles", "win_ratio", "attempts")
    },
    **{name: F(name) for name in FIGURE_FIELDS},
}
SORTS = [f"{sign}{name}" for name in SORT_KEYS for sign in ("", "-")]
DEFAULT_SORT = "-celo_rating"
_SHOWN = (
    *("submission_id", "model_name", "status"),
    *("attempts", "developer_uid", "model_num_parameters"),
    *FIGURE_FIELDS,
)


@dataclass(frozen=True)
class Board:
    """`slice` and `style_control` choose the ratings. The rest only hide and order rows."""

    slice: Slice = EVERYTHING
    style_control: bool = False
    status: str = ""
    size: str = ""
    developer: str = ""
    search: str = ""
    sort: str = DEFAULT_SORT
    asker: str = ""  # Whose rate limit a fit counts against.

    @cached_property
    def snapshot(self) -> Snapshot | None:
        """Workers keep the whole board and the largest categories rated."""
        category, style_control = self.slice.category, self.style_control
        if self.slice == Slice(category=category):
            ready = latest_snapshot(category=category, style_control=style_control)
            if ready or not category:
                return ready
        return snapshot_of(self.slice, style_control=style_control, asker=self.asker)

    @property
    def is_sliced(self) -> bool:
        return self.slice != EVERYTHING

    @property
    def is_narrowed(self) -> bool:
        return any((self.status, self.size, self.developer, self.search))

    def rows(self, *, by_group: bool = False) -> QuerySet[Any]:
        """Submissions with the standing's fields. `by_group` keeps groups that never met apart."""
        name = self.sort.removeprefix("-")
        direction = SORT_KEYS[name].asc if name == self.sort else SORT_KEYS[name].desc
        order: list[OrderBy | str] = [
            direction(nulls_last=True),
            F("rank").asc(nulls_last=True),
            "submission_id",
        ]
        if self.sort == DEFAULT_SORT and (by_group or not self.has_groups):
            # The rank settles which of two equal models is first; the floats' last bits must not.
            order = order[1:]
        if by_group and self.has_groups:
            place = Case(
                When(group=self.own_group or 0, then=-1),
                default=F("group"),
                output_field=IntegerField(),
            )
            order.insert(0, place.asc(nulls_last=True))
        return self._listed().filter(self._narrowing()).only(*_SHOWN).order_by(*order)

    @cached_property
    def own_group(self) -> int | None:
        return own_group(self.snapshot)

    @property
    def has_groups(self) -> bool:
        return self.snapshot is not None and self.snapshot.num_groups > 1

    def _listed(self) -> QuerySet[Any]:
        key, base = (self.snapshot.pk, self.snapshot.base_id) if self.snapshot else (0, None)
        in_snapshot = Q(standings__snapshot__in=[key, base or key], standings__superseded=False)
        fields: dict[str, Any] = {
            name: F(f"standing__{name}") if blank is None else Coalesce(f"standing__{name}", blank)
            for name, blank in (UNRATED | dict.fromkeys(RUNNING_RANK_FIELDS)).items()
        }
        if base is not None:
            for name, shift in rank_shifts(key, "standing__").items():
                fields[name] += shift
        listed = Q(standing__rank__isnull=False)
        if not self.is_sliced:
            listed |= Q(activated_at__isnull=False) | Q(status__in=[*RUNNING, Status.EXTERNAL])
        return (
            Submission.objects.annotate(
                standing=FilteredRelation("standings", condition=in_snapshot)
            )
            .annotate(**fields)
            .annotate(disputed=Exists(open_disputes().filter(submission=OuterRef("pk"))))
            .filter(listed)
            .exclude(submission_type__in=HELPER_TYPES)
        )

    def _narrowing(self) -> Q:
        condition = Q(developer_uid=self.developer) if self.developer else Q()
        if self.status:
            condition &= STATUSES[self.status].condition
        if self.size:
            condition &= SIZES[self.size].condition
        for word in self.search.split():
            names = ("submission_id", "model_name", "model_repo", "developer_uid")
            condition &= containing(word, names)
        return condition


def rated_categories() -> list[str]:
    views = Snapshot.objects.filter(published=True).exclude(category="")
    return sorted(set(views.values_list("category", flat=True)), key=str.casefold)


def developers() -> list[str]:
    submissions = Submission.objects.exclude(developer_uid="").exclude(activated_at=None)
    return sorted(submissions.values_list("developer_uid", flat=True).distinct(), key=str.casefold)
