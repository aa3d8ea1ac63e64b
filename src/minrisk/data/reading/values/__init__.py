"""Read cells of text as numbers, dates, categories and gaps."""
