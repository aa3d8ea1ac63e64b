"""`Predictor`: a model with its rule and its reading rules, and all that is done with one."""
