"""OpenAI's API in front of the arena: keys, the champion, and duels in real traffic."""
