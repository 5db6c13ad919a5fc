"""Prompts for a voter who does not know what to ask."""

import random

# Even the demo's smallest model can answer these, so a first battle has two replies worth reading.
SUGGESTED_PROMPTS = (
    "Explain why the sky is blue to a five-year-old.",
    "Give me three tips for sleeping better.",
    "Why is sleep important?",
    "Write a Python function that checks for a palindrome.",
    "What is a black hole?",
    "Give me three names for a bakery run by robots.",
    "How do plants make their food?",
    "What makes a good friend?",
    "Describe the sea at sunrise.",
    "What is the difference between weather and climate?",
    "How can I save money on groceries?",
    "Why do we need bees?",
    "How do I ask a neighbour to keep the noise down?",
    "What is machine learning, in simple words?",
    "What should I pack for three days of hiking?",
    "How can I get better at public speaking?",
    "What should I see on a first visit to Paris?",
    "What is a good way to learn a new language?",
    "What causes earthquakes?",
    "Why is exercise good for you?",
    "How does a vaccine work? Keep it short.",
    "Write a review of the Moon as if it were a hotel.",
    "Suggest a healthy breakfast.",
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
