"""The textbook models: naive Bayes, tree-augmented naive Bayes, and the discriminants."""
