"""Rating today's models again, without reading the votes of thousands of predecessors.

`summarise` makes a full fit, and reduces what the predecessors' votes say about the current
models to a small quadratic (a Schur complement). `refit` adds that to the exact likelihood of the
votes among the current models. On the same votes the two agree exactly, and they part only with
the square of how far the ratings have moved since.
"""

from ratings.history.quick_fit import QuickFit, refit
from ratings.history.reduction import summarise
from ratings.history.summary import Summary

__all__ = ["QuickFit", "Summary", "refit", "summarise"]
