"""The other views of the ratings: each category, and each of those with style control."""

import hashlib
import time
from itertools import product

from arena.core.leases import Claim
from arena.leaderboard.basis import Basis, current_basis, signature_of
from arena.leaderboard.ledger import Ledger, load_ledger
from arena.leaderboard.models import Snapshot
from arena.leaderboard.snapshots import drop, publish, write_draft
from arena.leaderboard.standings import latest_snapshot

MAX_CATEGORIES = 50


def publish_variants(claim: Claim) -> bool:
    """Rates again only the views whose votes changed."""
    ledger, basis = load_ledger(), current_basis()
    largest = ledger.categories().most_common(MAX_CATEGORIES)
    categories = ["", *(name for name, _ in largest)]
    for style_control, category in product((False, True), categories):
        if category or style_control:
            claim.check()
            _publish_view(ledger, basis, category, style_control)
    drop(Snapshot.objects.exclude(category__in=categories))
    return True


def _publish_view(ledger: Ledger, basis: Basis, category: str, style_control: bool) -> None:
    started = time.monotonic()
    rows = ledger.in_category(category)
    counted = rows & ledger.counted
    excluded = ledger.exclusions(rows)
    votes = hashlib.blake2b(ledger.ids[counted].data).hexdigest()
    rules = basis.policy.min_battles, basis.anchor, basis.last_rebuild
    signature = signature_of(votes, sorted(excluded.items()), rules)
    latest = latest_snapshot(category=category, style_control=style_control)
    if latest is not None and latest.signature == signature:
        return
    with_style = style_control and bool(ledger.styled[counted].any())
    table = basis.rate(ledger.battles(rows, with_style=with_style))
    snapshot = Snapshot(
        category=category,
        style_control=style_control,
        signature=signature,
        anchor=basis.anchor_name(table),
        excluded=excluded,
    )
    write_draft(snapshot, table, ledger.keys)
    snapshot.seconds = time.monotonic() - started
    publish(snapshot)
