"""How long conversations are kept, and how much an operator may upload."""

from arena.settings import environment

MOST_RETENTION_DAYS = 36_500

# Days after its last message until a conversation's text is deleted. Unset, it is kept.
RINGSIDE_RETENTION_DAYS = environment.number("RETENTION_DAYS", None)
if RINGSIDE_RETENTION_DAYS and RINGSIDE_RETENTION_DAYS > MOST_RETENTION_DAYS:
    raise environment.refuse("RETENTION_DAYS", f"at most {MOST_RETENTION_DAYS}")
# The largest vote file that an operator can upload. `ringside import` takes larger ones.
RINGSIDE_MAX_UPLOAD_MIB = environment.count("MAX_UPLOAD_MIB", 256)
