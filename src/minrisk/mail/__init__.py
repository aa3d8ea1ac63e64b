"""A spam filter. Filtering one mail needs the standard library alone, and little of that."""
