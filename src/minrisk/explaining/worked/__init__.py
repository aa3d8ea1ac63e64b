"""The worked calculation of one decision, which a reader can check by hand."""
