"""A classifier of the user's own, in place of one of minrisk's models."""
