// How many attempts each library makes when a loopback port refuses connections, or resets them.
// It runs in real time, which takes about two minutes.

import { once } from "node:events";
import net from "node:net";
import { createOpenAI } from "@ai-sdk/openai";
import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
import { ChatOpenAI } from "@langchain/openai";
import { Octokit } from "@octokit/core";
import { retry } from "@octokit/plugin-retry";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { generateText } from "ai";
import axios from "axios";
import axiosRetry from "axios-retry";
import got from "got";
import ky from "ky";
import OpenAI from "openai";

const apiKey = "dummy";
/** @param {string} method @returns {Record<string, (url: string) => Promise<unknown>>} */
const plainClients = (method) => ({
  [`got ${method}`]: (url) => got(url, { method }),
  [`ky ${method}`]: (url) => ky(url, { method }),
  [`octokit ${method}`]: (baseUrl) => new (Octokit.plugin(retry))({ baseUrl, auth: apiKey }).request(`${method} /`),
  [`axios-retry ${method}`]: (url) => {
    const client = axios.create({ proxy: false });
    axiosRetry(client);
    return client.request({ url, method });
  },
});

/** @type {Record<string, (url: string) => Promise<unknown>>} */
const CLIENTS = {
  ...plainClients("GET"),
  ...plainClients("POST"),
  "vercel-ai": (baseURL) => generateText({ model: createOpenAI({ baseURL, apiKey }).chat("any"), prompt: "hello" }),
  langchain: (baseURL) => new ChatOpenAI({ model: "any", apiKey, configuration: { baseURL } }).invoke("hello"),
  "openai-node": (baseURL) => new OpenAI({ baseURL, apiKey }).chat.completions.create({ model: "any", messages: [] }),
  "aws-js": (endpoint) => {
    const credentials = { accessKeyId: apiKey, secretAccessKey: apiKey };
    const options = { endpoint, region: "us-east-1", credentials, requestHandler: new NodeHttpHandler() };
    return new BedrockRuntimeClient(options).send(new ConverseCommand({ modelId: "any" }));
  },
};

/** Connects so far, by port. @type {Map<number, number>} */
const connects = new Map();
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (/** @type {any[]} */ ...details) {
  const port = Number(details.flat()[0].port);
  connects.set(port, (connects.get(port) ?? 0) + 1);
  return connect.apply(this, details);
};

/** @param {string} name @param {"connect" | "reset"} answer */
async function record(name, answer) {
  let requests = 0;
  const server = net.createServer((socket) =>
    socket.once("data", () => {
      requests++;
      socket.resetAndDestroy();
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  if (answer === "connect") server.close();
  await CLIENTS[name](`http://127.0.0.1:${port}`).catch(() => {});
  console.log(`${name}, ${answer}: ${answer === "connect" ? connects.get(port) : requests}`);
  server.close();
}

await Promise.all(Object.keys(CLIENTS).flatMap((name) => [record(name, "connect"), record(name, "reset")]));
