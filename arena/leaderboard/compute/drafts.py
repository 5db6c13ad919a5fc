"""Rates one variant: in full while the history is short, and from a base once it is long."""

from dataclasses import asdict, dataclass

from arena.leaderboard.compute import bases
from arena.leaderboard.compute.inputs import RatingInputs
from arena.leaderboard.compute.snapshots import describe, standings_for, write_draft
from arena.leaderboard.compute.variant import Variant
from arena.leaderboard.models import Snapshot
from arena.leaderboard.vote_cache.loading import VoteCache
from ratings import Row, Table


@dataclass(frozen=True)
class Draft:
    """Stored, but not yet published. On a base, `table` and `rows` hold the current models."""

    snapshot: Snapshot
    table: Table
    rows: tuple[Row, ...]
    keys: dict[str, int]


def draft_snapshot(
    variant: Variant, vote_cache: VoteCache, inputs: RatingInputs, signature: str
) -> Draft:
    totals = variant.totals(vote_cache)
    snapshot = Snapshot(**asdict(variant), signature=signature, excluded=totals.exclusions())
    if not vote_cache.has_long_history(each.key for each in inputs.running):
        battles = variant.battles(vote_cache, with_style=variant.has_style(vote_cache))
        draft = _in_full(snapshot, inputs.rate(battles), vote_cache, inputs)
    elif update := bases.update_of(variant, vote_cache, inputs):
        draft = _on_base(snapshot, update)
    else:
        table = bases.write_base(variant, vote_cache, inputs)
        update = bases.update_of(variant, vote_cache, inputs)
        draft = (
            _on_base(snapshot, update) if update else _in_full(snapshot, table, vote_cache, inputs)
        )
    snapshot.num_battles = totals.counted
    standings = standings_for(draft.rows, draft.table, draft.keys)
    ranges = draft.table.rank_ranges(each.model for each in inputs.running)
    for row, standing in zip(draft.rows, standings, strict=True):
        standing.running_rank_best, standing.running_rank_worst = ranges.get(
            row.model, (None, None)
        )
    write_draft(snapshot, standings)
    return draft


def _in_full(
    snapshot: Snapshot, table: Table, vote_cache: VoteCache, inputs: RatingInputs
) -> Draft:
    describe(snapshot, table)
    snapshot.anchor = inputs.anchor_name(table)
    return Draft(snapshot, table, table.rows, vote_cache.keys)


def _on_base(snapshot: Snapshot, update: bases.Update) -> Draft:
    describe(snapshot, update.fit.table)
    snapshot.base, snapshot.refit_after = update.base, update.refit_after
    snapshot.anchor, snapshot.num_groups = update.base.anchor, update.base.num_groups
    return Draft(snapshot, update.fit.table, update.fit.rows, update.keys)
