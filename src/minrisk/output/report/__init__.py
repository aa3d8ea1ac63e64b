"""Results in; figures, text, plots and HTML out."""
