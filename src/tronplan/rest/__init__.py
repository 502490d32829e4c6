"""The REST API: each tool as a route under /v1, with the same arguments and results."""
