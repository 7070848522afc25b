// `node node_presets.mjs PRESET` makes 20 calls at once with that preset's library, set as the preset assumes.

const url = process.env.URL;
const messages = (id) => [{ role: "user", content: `item ${id}` }];

async function fetchOrThrow(id) {
  const response = await fetch(`${url}/${id}`);
  if (!response.ok) throw new Error(`status ${response.status}`);
}

const clients = {
  async "aws-js"() {
    const { BedrockRuntimeClient, ConverseCommand } = await import("@aws-sdk/client-bedrock-runtime");
    const { NodeHttpHandler } = await import("@smithy/node-http-handler");
    const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
    // Bedrock's client would use HTTP/2.
    const requestHandler = new NodeHttpHandler();
    const client = new BedrockRuntimeClient({ endpoint: url, region: "us-east-1", credentials, requestHandler });
    return (id) => client.send(new ConverseCommand({ modelId: `m${id}` }));
  },

  async "axios-retry"() {
    const { default: axios } = await import("axios");
    (await import("axios-retry")).default(axios);
    return (id) => axios.get(`${url}/${id}`);
  },

  async cockatiel() {
    const { ExponentialBackoff, handleAll, retry } = await import("cockatiel");
    const policy = retry(handleAll, { maxAttempts: 3, backoff: new ExponentialBackoff() });
    return (id) => policy.execute(() => fetchOrThrow(id));
  },

  async got() {
    const { default: got } = await import("got");
    return (id) => got(`${url}/${id}`);
  },

  async ky() {
    const { default: ky } = await import("ky");
    return (id) => ky(`${url}/${id}`);
  },

  async langchain() {
    const { ChatOpenAI } = await import("@langchain/openai");
    const model = new ChatOpenAI({ model: "m", apiKey: "dummy", configuration: { baseURL: url } });
    return (id) => model.invoke(messages(id));
  },

  async octokit() {
    const { Octokit } = await import("@octokit/core");
    const { retry } = await import("@octokit/plugin-retry");
    const { throttling } = await import("@octokit/plugin-throttling");
    const once = (_wait, _options, _octokit, retries) => retries < 1;
    const throttle = { onRateLimit: once, onSecondaryRateLimit: once };
    const client = new (Octokit.plugin(retry, throttling))({ baseUrl: url, auth: "dummy", throttle });
    // With no `request` of its own, every call shares one count of retries, which the preset does not model.
    return (id) => client.request(`GET /${id}`, { request: {} });
  },

  async "openai-node"() {
    const client = new (await import("openai")).default({ baseURL: url, apiKey: "dummy" });
    return (id) => client.chat.completions.create({ model: "m", messages: messages(id) });
  },

  async "p-retry"() {
    const { default: pRetry } = await import("p-retry");
    return (id) => pRetry(() => fetchOrThrow(id));
  },

  async "vercel-ai"() {
    const { generateText } = await import("ai");
    const model = (await import("@ai-sdk/openai")).createOpenAI({ baseURL: url, apiKey: "dummy" }).chat("m");
    return (id) => generateText({ model, messages: messages(id) });
  },
};

const call = await clients[process.argv[2]]();
await Promise.allSettled(Array.from({ length: 20 }, (_, id) => call(id)));
