"""Results, laid out for a terminal of 80 columns."""
