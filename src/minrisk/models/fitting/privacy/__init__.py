"""Keep what only one or two training rows had out of a model.

`holders` counts who had each value. `planning` and `bins` keep the rare ones out of a plan,
`counts` out of a summary, and `profiles` out of the description of the columns. `unused` removes
the columns that a plan has no use for.
"""
