"""The pages of a submission and of its developer, which draw on every app below."""
