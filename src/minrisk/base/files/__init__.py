"""The files that minrisk writes: which may be replaced, how, and what a killed run leaves."""
