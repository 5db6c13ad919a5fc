"""The gallery of personas, and the files they come from."""
