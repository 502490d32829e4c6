"""Steps on a fork in; their measured effects, or the cause of a failure, out."""
