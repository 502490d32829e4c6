#!/bin/sh
# Installs the third-party clients that some tests drive, into places that git ignores.
# tronpy gets an environment of its own, because it needs an older eth-abi than ours.
set -eu
cd "$(dirname "$0")/.."

UV=.tools/bin/uv
test -x "$UV" || make "$UV"
test -d .tools/tronpy || "$UV" venv --quiet --python .tools/bin/python .tools/tronpy
"$UV" pip install --quiet --compile-bytecode --python .tools/tronpy tronpy==0.6.2

if command -v npm >/dev/null; then
    cd tests/clients
    npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel error
else
    echo "npm was not found, so the tests that use TronWeb or the TypeScript MCP client will be skipped." >&2
fi
