// The official TypeScript client swaps TRX for USDT and sends the proceeds on: in two calls, then in one.
// Usage: node mcp_forward.js stdio|http|sse COMMAND_OR_URL FIRST_PAYEE SECOND_PAYEE
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, firstPayee, secondPayee] = process.argv.slice(2);
const seen = { progress: [], protocol_errors: [] };

async function connect(token) {
  const options = { requestInit: { headers: token ? { Authorization: `Bearer ${token}` } : {} } };
  const transports = {
    stdio: () => new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
    http: () => new StreamableHTTPClientTransport(new URL("/mcp", target), options),
    sse: () => new SSEClientTransport(new URL("/mcp/sse", target), options),
  };
  const client = new Client({ name: "tronplan-tests", version: "1" });
  await client.connect(transports[kind](), { timeout: 120_000 });
  // The SDK reads a result ahead of a notification that came in the same chunk, and then complains of that.
  client.onerror = (error) => /progress notification/.test(error) || seen.protocol_errors.push(String(error));
  await client.listTools(); // From now on it checks every result against the tool's output schema.
  return client;
}

async function call(client, name, args) {
  const options = { onprogress: ({ message }) => seen.progress.push(message), resetTimeoutOnProgress: true };
  const result = (await client.callTool({ name, arguments: args }, undefined, options)).structuredContent;
  const isGoing = ["queued", "running"].includes(result.status);
  return isGoing ? call(client, "get_intent", { plan_id: result.plan_id, wait: true }) : result;
}

const forward = (to) => [
  { action: "swap", params: { from_token: "TRX", to_token: "USDT", amount: "50 TRX" } },
  { action: "transfer_trc20", params: { to, contract_address: "USDT", amount: "use_previous_output" } },
];

const anyone = await connect();
seen.prices = await call(anyone, "get_prices", {});
if (kind !== "stdio") {
  seen.without_token = await call(anyone, "execute_intent", { steps: forward(firstPayee), auto_execute: true });
}

const operator = kind === "stdio" ? anyone : await connect(process.env.TRONPLAN_API_TOKEN);
seen.plan = await call(operator, "execute_intent", { steps: forward(firstPayee) });
seen.confirmed = await call(operator, "confirm_intent", { plan_id: seen.plan.plan_id });
seen.automatic = await call(operator, "execute_intent", { steps: forward(secondPayee), auto_execute: true });
seen.mistake = await call(operator, "transfer_trx", { to: firstPayee, amount: 5 });

console.log(JSON.stringify(seen));
await Promise.all([anyone.close(), operator.close()]);
