"""Turn people's files and frames into typed tables. This is the only place that guesses."""
