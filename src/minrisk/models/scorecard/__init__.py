"""A scorecard: one small table of whole points for each column, and nothing else."""
