"""Plan the default model: choose its terms on a sample, and learn their weights."""
