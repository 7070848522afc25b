// `node node_clients.mjs CLIENT URL` makes two calls with that client, and prints what it saw as JSON.

import { Octokit } from "@octokit/core";
import { throttling } from "@octokit/plugin-throttling";
import { createAdminRestApiClient } from "@shopify/admin-api-client";
import OpenAI from "openai";

const [name, url] = process.argv.slice(2);
const seen = [];

const clients = {
  octokit() {
    const noteAndRetry = (kind) => () => {
      seen.push(kind);
      return true;
    };
    const throttle = { onRateLimit: noteAndRetry("primary"), onSecondaryRateLimit: noteAndRetry("secondary") };
    const client = new (Octokit.plugin(throttling))({ baseUrl: url, auth: "dummy", throttle });
    return () => client.request("GET /user");
  },

  shopify() {
    const client = createAdminRestApiClient({
      storeDomain: new URL(url).host,
      scheme: "http",
      apiVersion: "unstable",
      accessToken: "dummy",
    });
    return async () => {
      const response = await client.get("shop", { retries: 1 });
      seen.push(response.status, response.headers.get("x-shopify-shop-api-call-limit"));
    };
  },

  openai() {
    const client = new OpenAI({ baseURL: url, apiKey: "dummy" });
    const request = { model: "any", messages: [{ role: "user", content: "hello" }] };
    return async () => seen.push(await client.chat.completions.stream(request).finalContent());
  },
};

const call = clients[name]();
await call();
await call();
console.log(JSON.stringify(seen));
