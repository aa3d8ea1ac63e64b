"""Labels and scores in, figures out. Never sees a model."""
