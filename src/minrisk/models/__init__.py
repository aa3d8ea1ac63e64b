"""p(row | class): a plan of factors, their summary, and the posterior."""
