"""The path of one request to `/v1`. It reads no database, except for duels and limits."""
