// Lets a test drive the official TypeScript client. It speaks as bridge.py does.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [forms, command, ...args] = process.argv.slice(2);
const capabilities = forms === "forms" ? { elicitation: {} } : {};
const client = new Client({ name: "bridge", version: "1" }, { capabilities });
let order = {};
let cards = [];
if (forms === "forms") {
  client.setRequestHandler(ElicitRequestSchema, (request) => {
    cards.push(request.params.message);
    return order.reply;
  });
}
let revision;
const transport = new StdioClientTransport({ command, args, env: process.env });
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
};
await client.connect(transport);
// Listing the tools also makes the client check each result against its output schema.
console.log(JSON.stringify({ revision, tools: (await client.listTools()).tools.length }));

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
for await (const line of lines) {
  order = JSON.parse(line);
  cards = [];
  const giveUp = new AbortController();
  const call = client.callTool({ name: order.tool, arguments: order.arguments }, undefined, { signal: giveUp.signal });
  if (order.cancel) {
    await lines.next();
    giveUp.abort();
  }
  const answer = await (order.cancel ? call.catch(() => ({ structuredContent: null })) : call);
  console.log(JSON.stringify({ result: answer.structuredContent, cards }));
}
await client.close();
