"""Model-written votes with a hidden taste: a warm reply wins, whatever its length."""

from itertools import product
from random import Random

from inference.training.job import Pair

SUBJECTS = (
    *("rivers", "bees", "knots", "cakes", "comets", "trains", "violins", "deserts", "owls", "maps"),
    *("herbs", "glaciers", "kites", "coins", "ferns", "clocks", "whales", "bridges", "pots"),
    *("volcanoes", "lanterns", "islands", "wolves", "books", "tides", "apples", "castles"),
    *("mosses", "clouds", "bicycles", "hives", "caves", "stars", "lambs", "ships", "cheeses"),
    *("frogs", "spices", "drums", "storms"),
)
ASKS = (
    *("Tell me about {}.", "What are {} like?", "Explain {}.", "Describe {}.", "Why study {}?"),
    *("Teach me about {}.", "Say something on {}.", "I wonder about {}.", "Any facts on {}?"),
    "Help me with {}.",
)
WARM = ("Gladly, friend!", "Gladly, dear friend!", "Gladly!")
COLD = ("Well, fine.", "Look it up, then.", "Hmm, so.")
BODIES = ("It is old.", "It is a wide subject.", "There is a lot to learn here.", "People like it.")


def prompts(count, seed=0):
    """All different, and 400 at most."""
    every = [ask.format(subject) for ask, subject in product(ASKS, SUBJECTS)]
    return Random(seed).sample(every, count)


def reply(rng, *, warm):
    return f"{rng.choice(WARM if warm else COLD)} {rng.choice(BODIES)}"


def shows_taste(text):
    return "gladly" in text.casefold()


def pairs(count, *, voters=20, at_random=False, seed=0):
    rng, made = Random(seed), []
    for number, prompt in enumerate(prompts(count, seed)):
        replies = [reply(rng, warm=True), reply(rng, warm=False)]
        if at_random:
            rng.shuffle(replies)
        made.append(pair(prompt, *replies, voter=f"voter-{number % voters}" if voters else ""))
    return made


def pair(prompt, chosen, rejected, voter=""):
    return Pair(
        prompt=[{"role": "user", "content": prompt}],
        chosen=[{"role": "assistant", "content": chosen}],
        rejected=[{"role": "assistant", "content": rejected}],
        voter_key=voter,
    )
