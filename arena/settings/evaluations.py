"""Automatic evaluations. Their judge, baseline and prompts are chosen while the arena runs."""

from arena.settings import environment

# Measure every deployed submission unasked. Operators can start runs either way.
RINGSIDE_AUTO_EVALUATE = environment.flag("AUTO_EVALUATE", True)
# Prompts that a run works on at once while the arena is quiet.
RINGSIDE_EVALUATION_CONCURRENCY = environment.count("EVALUATION_CONCURRENCY", 16)
# Seconds that a busy arena may hold a run up before the run takes a short turn anyway.
RINGSIDE_EVALUATION_PATIENCE = environment.number("EVALUATION_PATIENCE", 120.0)
# Seconds for one reply or verdict of a run, which queues behind live battles.
RINGSIDE_EVALUATION_TIMEOUT = environment.number("EVALUATION_TIMEOUT", 600.0)
# The most votes of one day whose prompt the judge sorts by topic. 0 turns topics off.
RINGSIDE_TOPICS_PER_DAY = environment.count("TOPICS_PER_DAY", 2000, least=0)
