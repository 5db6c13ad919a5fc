from arena.battles.conversations import end_lapsed_conversations
from arena.battles.privacy.erasure import erase_expired_conversations, forget_erased_prompts
from arena.core.jobs import job


@job(queue="slow", every_seconds=600)
def enforce_retention() -> None:
    erase_expired_conversations()
    forget_erased_prompts()


@job(queue="slow", every_seconds=600)
def reveal_lapsed_picks() -> None:
    end_lapsed_conversations()
