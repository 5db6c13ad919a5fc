"""Parts of the votes: by tag, language, topic or date. Each is rated when someone asks."""
