"""The other views of the ratings: each category, and each of those with style control."""

import time
from itertools import product

from arena.core.leases import Claim
from arena.leaderboard.compute.bases import newest_bases
from arena.leaderboard.compute.drafts import draft_snapshot
from arena.leaderboard.compute.inputs import current_inputs, signature_of
from arena.leaderboard.compute.snapshots import drop, publish
from arena.leaderboard.compute.variant import PLAIN, Variant
from arena.leaderboard.models import Snapshot
from arena.leaderboard.vote_cache.loading import load_vote_cache

MAX_CATEGORIES = 50


def publish_variants(claim: Claim) -> bool:
    """Rates again only the variants whose votes changed."""
    vote_cache, inputs, bases = load_vote_cache(), current_inputs(), newest_bases()
    categories = ["", *(name for name, _ in vote_cache.categories().most_common(MAX_CATEGORIES))]
    running = [each.key for each in inputs.running]
    rules = inputs.policy.min_battles, inputs.anchor, inputs.last_rebuild, running
    published = Snapshot.objects.filter(published=True, slice="").order_by("pk")
    rows = published.values_list("category", "style_control", "signature")
    signatures = {Variant(category, styled): signature for category, styled, signature in rows}
    for style_control, category in product((False, True), categories):
        variant = Variant(category, style_control)
        totals = variant.totals(vote_cache)
        votes = totals.checksum, sorted(totals.excluded.items())
        signature = signature_of(votes, rules, bases.get(variant))
        if variant != PLAIN and signature != signatures.get(variant):
            claim.check()
            started = time.monotonic()
            snapshot = draft_snapshot(variant, vote_cache, inputs, signature).snapshot
            snapshot.seconds = time.monotonic() - started
            publish(snapshot)
    drop(Snapshot.objects.exclude(category__in=categories))
    return True
