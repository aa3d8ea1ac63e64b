"""Help with labelling: which rows to label, and which labels to check again."""
