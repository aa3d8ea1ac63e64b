"""People's files and frames in, typed tables out. The only place that guesses."""
