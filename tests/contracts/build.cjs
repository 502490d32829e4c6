// Compiles Odd.sol into compiled.json. scripts/build_contracts.sh installs solc; then, from the repository's root:
//   NODE_PATH=.tools/solc/node_modules node tests/contracts/build.cjs
const fs = require("node:fs");
const solc = require("solc");

const read = (path) => ({ content: fs.readFileSync(`${__dirname}/${path}`, "utf8") });
const sources = { "Odd.sol": read("Odd.sol"), "Sandbox.sol": read("../../src/tronplan/sandbox/contracts/Sandbox.sol") };
const settings = {
  evmVersion: "cancun",
  viaIR: true,
  optimizer: { enabled: true, runs: 200 },
  metadata: { appendCBOR: false },
  outputSelection: { "Odd.sol": { "*": ["evm.bytecode.object"] } },
};
const output = JSON.parse(solc.compile(JSON.stringify({ language: "Solidity", sources, settings })));

for (const error of output.errors ?? []) console.error(error.formattedMessage);
if (output.errors?.some((error) => error.severity === "error")) process.exit(1);

const codes = Object.entries(output.contracts["Odd.sol"]).map(([name, { evm }]) => [name, evm.bytecode.object]);
fs.writeFileSync(`${__dirname}/compiled.json`, JSON.stringify(Object.fromEntries(codes), null, 1) + "\n");
