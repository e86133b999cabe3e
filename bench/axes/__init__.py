"""The plain reductions over axes."""
