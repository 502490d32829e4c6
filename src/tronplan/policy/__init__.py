"""A plan, the operator's limits and the totals spent in; allowed, needs approval or refused out."""
