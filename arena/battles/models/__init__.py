from arena.battles.models.characters import Character
from arena.battles.models.conversations import Battle, Conversation, Reply, Side, Turn
from arena.battles.models.disputes import Dispute
from arena.battles.models.failures import Failure
from arena.battles.models.feedback import Comment, Report
from arena.battles.models.matchmaking import StoredPairWeights
from arena.battles.models.voters import Voter
from arena.battles.models.votes import Exclusion, ImportedText, Outcome, Vote, VoteChange

__all__ = [
    "Battle",
    "Character",
    "Comment",
    "Conversation",
    "Dispute",
    "Exclusion",
    "Failure",
    "ImportedText",
    "Outcome",
    "Reply",
    "Report",
    "Side",
    "StoredPairWeights",
    "Turn",
    "Vote",
    "VoteChange",
    "Voter",
]
