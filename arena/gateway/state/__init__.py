"""What a web process knows and counts between requests, so that answering needs no query."""
