"""The tools for standing orders and monitors."""

from tronplan.mcp.tool import Tool

TOOLS: tuple[Tool, ...] = ()
