"""Part of check_install.sh: the demo and an MCP session, through an installed command and the README's snippet."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

ROOT = Path(__file__).parents[1]
CLONE_IN_README = "/path/to/tronplan"
DEADLINE_SECONDS = 240


def readme_command(source: str) -> list[str]:
    """What the README tells an MCP client to run, less the final `mcp`."""
    blocks = re.findall(r"^```json\n(.*?)^```$", (ROOT / "README.md").read_text(), re.M | re.S)
    server = json.loads(next(block for block in blocks if "mcpServers" in block))["mcpServers"]["tronplan"]
    *arguments, last = server["args"]
    assert last == "mcp" and CLONE_IN_README in arguments, server
    return [server["command"], *(source if each == CLONE_IN_README else each for each in arguments)]


async def use(command: list[str]) -> None:
    demo = await asyncio.to_thread(
        subprocess.run, [*command, "demo"], capture_output=True, text=True, timeout=DEADLINE_SECONDS
    )
    assert demo.returncode == 0 and "Every figure is as predicted." in demo.stdout, demo.stdout + demo.stderr
    server = StdioServerParameters(command=command[0], args=[*command[1:], "mcp"], env=dict(os.environ))
    async with asyncio.timeout(DEADLINE_SECONDS), Client(server) as client:
        tools = {tool.name for tool in (await client.list_tools()).tools}
        plan = await client.call_tool("execute_intent", json.loads((ROOT / "examples/treasury.json").read_text()))
    assert "confirm_intent" in tools and plan.structured_content["status"] == "ready_to_execute", plan
    print(f"The demo and MCP work through: {' '.join(command)}")


async def main(installed_command: str, git_url: str) -> None:
    await asyncio.gather(use([installed_command]), use(readme_command(git_url)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
