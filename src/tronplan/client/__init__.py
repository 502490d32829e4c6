"""The public library: `Client` and `AsyncClient`."""
