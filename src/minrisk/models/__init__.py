"""The models of p(row | class): a plan of factors, the summary of the rows, and the posterior."""
