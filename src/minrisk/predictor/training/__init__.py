"""The fit path: plan, summarise, merge; and testing on unseen rows."""
