"""Compare several predictors on the same labelled rows."""
