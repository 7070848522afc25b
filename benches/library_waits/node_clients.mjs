// `node node_clients.mjs POLICY CASE CALLS` prints when each call sent its attempts. `record.py` runs it.

import { createOpenAI } from "@ai-sdk/openai";
import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { ChatOpenAI } from "@langchain/openai";
import { generateText } from "ai";
import OpenAI from "openai";

const EPOCH_MS = 1_800_000_000_000;
// Nothing connects to it: each library is given its own transport.
const ADDRESS = "http://127.0.0.1:9";
const [policy, failure, calls] = process.argv.slice(2);
/** @type {[number, Record<string, string>]} */
const [status, headers] = JSON.parse(failure);

let nowMs = 0;
/** @type {number[]} */
let sendTimes = [];
/** @type {Set<{ dueMs: number, action: () => void }>} */
const timers = new Set();

Date.now = () => EPOCH_MS + nowMs;
Object.assign(globalThis, {
  setTimeout(/** @type {() => void} */ action, delayMs = 0) {
    const timer = { dueMs: nowMs + Math.max(0, delayMs), action, unref() {} };
    timers.add(timer);
    return timer;
  },
  clearTimeout: (/** @type {any} */ timer) => timers.delete(timer),
});

/** Notes an attempt, and gives its answer's headers. @returns {Record<string, string>} */
function attempt() {
  sendTimes.push(nowMs / 1000);
  const date = new Date(Math.ceil(Date.now() / 1000 + 5) * 1000).toUTCString();
  const values = Object.entries(headers).map(([name, value]) => [name, value.includes("date") ? date : value]);
  return { "content-type": "application/json", ...Object.fromEntries(values) };
}

const BODY = JSON.stringify({ error: { message: "failed" } });
const fetch = async () => new Response(BODY, { status, headers: attempt() });
const openai = { baseURL: ADDRESS, apiKey: "dummy", fetch };

/** Each call has a new client, so that no retry quota runs out. @type {Record<string, () => Promise<unknown>>} */
const CLIENTS = {
  "vercel-ai": () => generateText({ model: createOpenAI(openai).chat("any"), prompt: "hello" }),
  langchain: () => new ChatOpenAI({ model: "any", apiKey: "dummy", configuration: openai }).invoke("hello"),
  "openai-node": () => new OpenAI(openai).chat.completions.create({ model: "any", messages: [] }),
  "aws-js": () => {
    const type = status === 429 ? "ThrottlingException" : "InternalServerException";
    const handle = async () => ({
      response: { statusCode: status, headers: { ...attempt(), "x-amzn-errortype": type }, body: Buffer.from(BODY) },
    });
    const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
    const options = { endpoint: ADDRESS, region: "us-east-1", credentials, requestHandler: { handle } };
    return new BedrockRuntimeClient(options).send(new ConverseCommand({ modelId: "any" }));
  },
};

/** Makes one call, and jumps to the next timer whenever it has nothing else to do. @returns {Promise<number[]>} */
async function record() {
  nowMs = 0;
  sendTimes = [];
  timers.clear();
  let hasEnded = false;
  CLIENTS[policy]().catch(() => {
    hasEnded = true;
  });
  while (!hasEnded) {
    for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
    const [next] = [...timers].sort((a, b) => a.dueMs - b.dueMs);
    if (hasEnded || !next) continue;
    timers.delete(next);
    nowMs = next.dueMs;
    next.action();
  }
  return sendTimes;
}

const recorded = [];
for (let call = 0; call < Number(calls); call++) recorded.push(await record());
console.log(JSON.stringify(recorded));
