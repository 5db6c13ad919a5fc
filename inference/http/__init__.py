"""How a request leaves the arena, and how a refusal comes back."""
