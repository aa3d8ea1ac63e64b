"""Keep what only one or two training rows had out of a model.

`holders` counts who had each value. `planning` keeps the rare ones out of a plan, and `counts` out
of a summary. `unused` removes the columns that a plan has no use for.
"""
