"""The sufficient statistics of the rows. They are unsmoothed and immutable, and they merge."""
