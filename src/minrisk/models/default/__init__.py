"""The default model: a weighted sum of Bayes evidence."""
