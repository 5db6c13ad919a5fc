"""How each arena's records say who met, who won and what was said."""
