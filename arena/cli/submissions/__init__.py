"""Commands that manage submissions through the API, from any machine."""
