"""The votes as files, for other arenas and for training."""
