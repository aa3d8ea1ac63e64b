"""Cells of text as numbers, dates, categories and gaps."""
