"""The face for agents: MCP tools over the library."""
