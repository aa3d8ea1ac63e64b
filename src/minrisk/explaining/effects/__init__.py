"""The model as a whole: the importance of each column, and the effect of each value."""
