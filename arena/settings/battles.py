"""Limits on what voters send and operators upload, and how long conversations are kept."""

from arena.settings import environment

# The longest message, in characters.
RINGSIDE_MAX_MESSAGE_LENGTH = environment.count("MAX_MESSAGE_LENGTH", 8000)
# The most turns in one conversation.
RINGSIDE_MAX_TURNS = environment.count("MAX_TURNS", 30)
# How often one voter may send a message, and how often start a conversation.
RINGSIDE_VOTER_RATE = environment.rate("VOTER_RATE", "30/minute;600/hour")
# The same for all the browsers at one address.
RINGSIDE_ADDRESS_RATE = environment.rate("ADDRESS_RATE", "120/minute;3000/hour")
# How often the browsers at one address may connect, vote, comment or do anything else in a battle.
RINGSIDE_ACTION_RATE = environment.rate("ACTION_RATE", "1200/minute")
# The most WebSockets that one browser may hold to one web process.
RINGSIDE_SOCKETS_PER_VOTER = environment.count("SOCKETS_PER_VOTER", 10)
# The most WebSockets that one address may hold to one web process.
RINGSIDE_SOCKETS_PER_ADDRESS = environment.count("SOCKETS_PER_ADDRESS", 200)
# How many of a voter's battles on one prompt count in a day. A suggested prompt gets twice that.
RINGSIDE_PROMPT_REPEATS = environment.count("PROMPT_REPEATS", 5)
# A model server with this many live replies is not drawn, while two others have room.
RINGSIDE_SATURATED_AT = environment.count("SATURATED_AT", 32)


MOST_RETENTION_DAYS = 36_500

# Days after its last message until a conversation's text is deleted. Unset, it is kept.
RINGSIDE_RETENTION_DAYS = environment.number("RETENTION_DAYS", None)
if RINGSIDE_RETENTION_DAYS and RINGSIDE_RETENTION_DAYS > MOST_RETENTION_DAYS:
    raise environment.refuse("RETENTION_DAYS", f"at most {MOST_RETENTION_DAYS}")
# The largest vote file that an operator can upload. `ringside import` takes larger ones.
RINGSIDE_MAX_UPLOAD_MIB = environment.count("MAX_UPLOAD_MIB", 256)
