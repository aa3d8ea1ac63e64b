"""Check and interpret the columns that a user gives: the truth, the scores and the others."""
