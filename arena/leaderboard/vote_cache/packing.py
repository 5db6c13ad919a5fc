"""Keeps the blocks in step with the votes."""

from collections.abc import Sequence

import numpy as np
from django.db.models import Count, F, Max, Sum

from arena.battles.models import Vote, VoteChange
from arena.core.database import write_transaction
from arena.core.leases import Claim
from arena.leaderboard.imports.models import published_votes
from arena.leaderboard.models import VoteBlock
from arena.leaderboard.vote_cache.blocks import BLOCK_SIZE, Block, pack_block
from arena.leaderboard.vote_cache.loading import VoteCache, load_vote_cache, stored_digests

DELETED_AT_ONCE = 900
MOST_BLOCKS_RECHECKED = 4

# For each block and reason: how many votes, the sum of their places, and of the squares.
Checksums = dict[int, dict[str, tuple[int, int, int]]]


def absorb_changes(claim: Claim) -> None:
    """Packs again every block that the outbox names. Hold the lease on the ratings."""
    changes = list(VoteChange.objects.values_list("pk", "vote"))
    for number in sorted(_changed_blocks([vote for _, vote in changes])):
        block = pack_block(number)
        claim.check()
        with write_transaction():
            VoteBlock(number, block.digest, block.to_bytes()).save()
    # Exactly the rows that were read: one with a lower id may have committed since.
    for start in range(0, len(changes), DELETED_AT_ONCE):
        with write_transaction():
            read = [key for key, _ in changes[start : start + DELETED_AT_ONCE]]
            VoteChange.objects.filter(pk__in=read).delete()


def current_vote_cache() -> VoteCache:
    """The votes as they are this moment, without storing anything."""
    changed = _changed_blocks(list(VoteChange.objects.values_list("vote", flat=True)))
    return VoteCache(
        {**load_vote_cache().blocks, **{number: pack_block(number) for number in changed}}
    )


def is_revised(vote_cache: VoteCache) -> bool:
    """Whether one of the vote_cache's votes may have been excluded or restored since it was loaded.

    It is quick enough for a transaction: where much has changed, it says yes without looking.
    """
    # In this order, a change that is absorbed meanwhile shows in one of the two.
    votes = list(VoteChange.objects.values_list("vote", flat=True))
    changed = {number for number, _ in set(stored_digests()) - set(vote_cache.digests)}
    changed |= {vote // BLOCK_SIZE for vote in votes if vote is not None}
    if None in votes or len(changed) > MOST_BLOCKS_RECHECKED:
        return True
    return not all(
        vote_cache.blocks[number].reasons().items() <= pack_block(number).reasons().items()
        for number in changed & vote_cache.blocks.keys()
    )


def mark_stale_blocks() -> int:
    """Compares each block, byte for byte, with its votes. Those that differ get packed again."""
    last_vote = Vote.objects.aggregate(last=Max("id"))["last"] or 0
    numbers = {number for number, _ in stored_digests()} | set(range(last_vote // BLOCK_SIZE + 1))
    stale = [number for number in sorted(numbers) if not _matches_its_votes(number)]
    for number in stale:
        with write_transaction():
            VoteBlock(number, "", b"").save()
    return len(stale)


def _matches_its_votes(number: int) -> bool:
    block = pack_block(number)
    stored = VoteBlock.objects.filter(number=number).first()
    if stored is None:
        return not len(block.rows)
    return stored.digest == block.digest and bytes(stored.data) == block.to_bytes()


def _changed_blocks(votes: Sequence[int | None]) -> set[int]:
    changed = {vote // BLOCK_SIZE for vote in votes if vote is not None}
    changed |= {number for number, digest in stored_digests() if not digest}
    if None in votes:
        # Many votes changed, and the outbox does not say which. Checksums find their blocks.
        packed = {number: _checksums(block) for number, block in load_vote_cache().blocks.items()}
        changed |= {n for n, sums in _checksums_of_votes().items() if packed.get(n) != sums}
    return changed


def _checksums_of_votes() -> Checksums:
    place = F("id") % BLOCK_SIZE
    groups = published_votes().values_list(F("id") / BLOCK_SIZE, "excluded_reason")
    checksums: Checksums = {}
    for number, reason, count, total, squares in groups.annotate(
        count=Count("id"), total=Sum(place), squares=Sum(place * place)
    ):
        checksums.setdefault(number, {})[reason] = (count, int(total), int(squares))
    return checksums


def _checksums(block: Block) -> dict[str, tuple[int, int, int]]:
    reasons = block.rows["reason"]
    checksums = {}
    for code in np.flatnonzero(np.bincount(reasons)):
        places = block.rows["id"][reasons == code] % BLOCK_SIZE
        checksums[block.labels[code]] = (len(places), int(places.sum()), int(places @ places))
    return checksums
