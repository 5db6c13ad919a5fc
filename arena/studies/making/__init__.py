"""From files and submissions to a study that is ready for votes."""
