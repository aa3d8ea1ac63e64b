"""The default model's terms: models of the classes, each with a frozen weight."""
