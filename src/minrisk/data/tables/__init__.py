"""A typed table in memory: its columns, labels and samples. It guesses nothing."""
