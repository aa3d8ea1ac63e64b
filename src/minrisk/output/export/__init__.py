"""Plain data in, files for other programs out."""
