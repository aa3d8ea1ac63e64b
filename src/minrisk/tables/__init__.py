"""Files and frames in, typed views out. The only place that guesses."""
