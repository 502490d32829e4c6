// Run by build_contracts.sh. Beside each contract's code it records where its variables live, for the genesis.
const crypto = require("node:crypto");
const fs = require("node:fs");
const solc = require("solc");

const folder = process.argv[2];
const files = fs.readdirSync(folder).filter((file) => file.endsWith(".sol")).sort();
const sources = Object.fromEntries(files.map((file) => [file, { content: fs.readFileSync(`${folder}/${file}`, "utf8") }]));
const settings = {
  evmVersion: "cancun",
  viaIR: true,
  optimizer: { enabled: true, runs: 200 },
  metadata: { appendCBOR: false },
  outputSelection: { "*": { "": ["ast"], "*": ["abi", "storageLayout", "evm.bytecode", "evm.deployedBytecode"] } },
};
const input = { language: "Solidity", sources, settings };
const output = JSON.parse(solc.compile(JSON.stringify(input)));

for (const error of output.errors ?? []) console.error(error.formattedMessage);
if (output.errors?.some((error) => error.severity === "error")) process.exit(1);

const declarations = Object.values(output.sources).flatMap(({ ast }) => ast.nodes).flatMap((contract) => contract.nodes ?? []);
const names = new Map(declarations.map((node) => [String(node.id), node.name]));

const contracts = {};
for (const [name, { abi, storageLayout, evm }] of Object.values(output.contracts).flatMap(Object.entries)) {
  if (!evm.bytecode.object) continue; // An interface, or an abstract contract.
  const immutables = Object.entries(evm.deployedBytecode.immutableReferences);
  contracts[name] = {
    abi,
    creation_code: evm.bytecode.object,
    code: evm.deployedBytecode.object,
    immutables: Object.fromEntries(immutables.map(([id, places]) => [names.get(id), places.map((p) => p.start)])),
    storage: Object.fromEntries(storageLayout.storage.map((v) => [v.label, [Number(v.slot), v.offset]])),
  };
}

const content = files.map((file) => sources[file].content).join("");
const source_sha256 = crypto.createHash("sha256").update(content).digest("hex");
fs.writeFileSync(`${folder}/compiled.json`, JSON.stringify({ solc: solc.version(), source_sha256, contracts }) + "\n");
