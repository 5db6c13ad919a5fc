"""Prompts for a voter who does not know what to ask."""

import random

SUGGESTED_PROMPTS = (
    "Explain why the sky is blue to a five-year-old.",
    "Write a four-line poem about a night train.",
    "What can I cook with eggs, rice and one sad carrot?",
    "Write a Python function that checks for a palindrome.",
    "Plan a rainy Saturday for two people with no money.",
    "Give me three names for a bakery run by robots.",
    "Why do we have leap years?",
    "Turn down a wedding invitation kindly, in two sentences.",
    "Tell a very short story that ends with a sneeze.",
    "What is the difference between weather and climate?",
    "I have 17 apples and give away all but 9. How many are left?",
    "Persuade me to go for a walk right now.",
    "How do I ask a neighbour to keep the noise down?",
    "Describe the colour green without naming a plant.",
    "What should I pack for three days of hiking?",
    "Explain compound interest with a small example.",
    "Write a SQL query that finds duplicate email addresses.",
    "Invent a board game that takes five minutes to learn.",
    "Teach me three useful phrases in Portuguese.",
    "Argue for cats, then for dogs, then choose.",
    "How does a vaccine work? Keep it short.",
    "Write a review of the Moon as if it were a hotel.",
    "Give me a riddle, and keep the answer to yourself.",
    "I keep putting off my work. What is one thing to try?",
)
CHARACTER_OPENERS = (
    "Tell me about yourself.",
    "What has your day been like?",
    "I could use your help with something.",
    "Tell me a story from your past.",
    "What should we do first?",
    "What is the best advice you ever got?",
)


def suggest_prompts(*, for_character: bool) -> list[str]:
    return random.sample(CHARACTER_OPENERS if for_character else SUGGESTED_PROMPTS, 4)


def is_suggested(prompt: str) -> bool:
    return prompt in SUGGESTED_PROMPTS or prompt in CHARACTER_OPENERS
