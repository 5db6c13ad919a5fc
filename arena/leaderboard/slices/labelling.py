"""Labels that workers give to votes after they are cast, and the lists that pages offer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import OuterRef, Subquery

from arena.battles.models import Battle, Turn, Vote, VoteChange
from arena.battles.voting.forfeits import battle_behind
from arena.core.database import write_transaction
from arena.core.leases import Claim
from arena.leaderboard.models import OfferedLabel
from arena.leaderboard.slices.languages import detect_language
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache

LABELLED_AT_ONCE = 500
LABELS_OFFERED = 50


def label_languages() -> None:
    """The newest votes first, so that an upgraded arena's old ones keep none waiting."""
    waiting = Vote.objects.filter(language__isnull=True, battle__isnull=False).order_by("-pk")
    if votes := list(waiting[:LABELLED_AT_ONCE]):
        prompts = opening_prompts(votes)
        store_labels("language", {key: detect_language(text) for key, text in prompts.items()})


def opening_prompts(votes: Sequence[Vote]) -> dict[int, str]:
    """The first message of each live vote's battle. Blank once it has been erased."""
    battles = {vote.pk: battle_behind(vote) or 0 for vote in votes}
    first = Turn.objects.filter(battle=OuterRef("pk")).order_by("pk").values("prompt")[:1]
    texts = dict(Battle.objects.filter(pk__in=battles.values()).values_list("pk", Subquery(first)))
    return {key: texts.get(battle) or "" for key, battle in battles.items()}


@write_transaction()
def store_labels(field: str, labels: Mapping[int, str]) -> None:
    """Sets `language` or `topic`, by the votes' primary keys."""
    alike = defaultdict(list)
    for key, label in labels.items():
        alike[label].append(key)
    for label, keys in alike.items():
        Vote.objects.filter(pk__in=keys).update(**{field: label})
    VoteChange.objects.bulk_create(VoteChange(vote_id=key) for key in labels if labels[key])


def label_counts(vote_cache: VoteCache, kind: str) -> Counter[str]:
    """The counted votes of each `tag`, `language` or `topic` that is common in some block."""
    counts: Counter[str] = Counter()
    for block in vote_cache.blocks.values():
        counts.update(block.common_labels[kind])
    return counts


def offer_labels(claim: Claim) -> bool:
    vote_cache = load_vote_cache()
    wanted = {
        (kind, name)
        for kind in OfferedLabel.Kind.values
        for name, _ in label_counts(vote_cache, kind).most_common(LABELS_OFFERED)
    }
    if wanted != set(OfferedLabel.objects.values_list("kind", "name")):
        claim.check()
        with write_transaction():
            OfferedLabel.objects.all().delete()
            OfferedLabel.objects.bulk_create(OfferedLabel(kind=k, name=n) for k, n in wanted)
    return True
