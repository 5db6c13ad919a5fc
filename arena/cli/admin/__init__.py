"""Commands that open the arena's database, on its own machine."""
