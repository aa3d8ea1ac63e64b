"""`minrisk mail`, and `minrisk-bogofilter`."""
