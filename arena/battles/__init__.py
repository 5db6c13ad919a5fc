"""Characters, voters, battles and votes."""
