"""Running models: where they are hosted, whether they fit, and keeping them up."""
