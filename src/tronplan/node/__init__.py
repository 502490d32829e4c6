"""java-tron's API, and state forked lazily from it."""
