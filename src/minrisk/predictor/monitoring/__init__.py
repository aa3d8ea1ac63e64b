"""New rows against a model's summaries of its training rows: drift, and what to expect."""
