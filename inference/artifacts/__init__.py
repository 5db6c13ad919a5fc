"""A model's files: pinned at a revision, inspected, fetched and stored."""
