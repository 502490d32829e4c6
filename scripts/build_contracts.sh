#!/bin/sh
# Compiles the sandbox's contracts into compiled.json, beside their source. Needs Node.js and npm.
set -eu
cd "$(dirname "$0")/.."

npm install --prefix .tools/solc --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel error solc@0.8.26
NODE_PATH=.tools/solc/node_modules node scripts/build_contracts.cjs src/tronplan/sandbox/contracts
