"""p(columns | class), one family a file."""
