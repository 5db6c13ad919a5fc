"""The other views of the ratings: each category, and each of those with style control."""

import hashlib
import time
from itertools import product

from arena.core.leases import Claim
from arena.leaderboard.compute.inputs import RatingInputs, current_inputs, signature_of
from arena.leaderboard.compute.snapshots import drop, publish, write_draft
from arena.leaderboard.models import Snapshot
from arena.leaderboard.standings import latest_snapshot
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache

MAX_CATEGORIES = 50


def publish_variants(claim: Claim) -> bool:
    """Rates again only the views whose votes changed."""
    vote_cache, inputs = load_vote_cache(), current_inputs()
    largest = vote_cache.categories().most_common(MAX_CATEGORIES)
    categories = ["", *(name for name, _ in largest)]
    for style_control, category in product((False, True), categories):
        if category or style_control:
            claim.check()
            _publish_view(vote_cache, inputs, category, style_control)
    drop(Snapshot.objects.exclude(category__in=categories))
    return True


def _publish_view(
    vote_cache: VoteCache, inputs: RatingInputs, category: str, style_control: bool
) -> None:
    started = time.monotonic()
    rows = vote_cache.in_category(category)
    counted = rows & vote_cache.counted
    excluded = vote_cache.exclusions(rows)
    votes = hashlib.blake2b(vote_cache.ids[counted].data).hexdigest()
    rules = inputs.policy.min_battles, inputs.anchor, inputs.last_rebuild
    signature = signature_of(votes, sorted(excluded.items()), rules)
    latest = latest_snapshot(category=category, style_control=style_control)
    if latest is not None and latest.signature == signature:
        return
    with_style = style_control and bool(vote_cache.styled[counted].any())
    table = inputs.rate(vote_cache.battles(rows, with_style=with_style))
    snapshot = Snapshot(
        category=category,
        style_control=style_control,
        signature=signature,
        anchor=inputs.anchor_name(table),
        excluded=excluded,
    )
    write_draft(snapshot, table, vote_cache.keys)
    snapshot.seconds = time.monotonic() - started
    publish(snapshot)
