// The short forms that a user can start from, and the scenario that each one writes.

/**
 * @typedef {object} FormField
 * @property {string} name
 * @property {string} label
 * @property {string} value What it starts with: a working value, and later the last answer.
 * @property {[string, string][]} [choices] Each a value and its label. Without them it takes a number.
 * @property {number} [least] A whole number of at least this, if given. Otherwise any number above 0.
 * @property {string} [ifEmpty] What it means to leave it empty, if that is allowed.
 */

/**
 * @typedef {object} Situation
 * @property {string} name Of its scenario.
 * @property {string} title
 * @property {string} example
 * @property {FormField[]} questions
 * @property {(answers: Record<string, string>) => string} write
 */

/**
 * The presets that a batch job is likely to use. Any other can be added under Controls.
 * @type {[string, string][]}
 */
const LIBRARIES = [
  ["openai", "OpenAI SDK for Python"],
  ["openai-node", "OpenAI SDK for Node"],
  ["anthropic", "Anthropic SDK for Python"],
  ["google-genai", "Gemini SDK for Python"],
  ["langchain", "LangChain for JavaScript"],
  ["vercel-ai", "Vercel AI SDK"],
  ["botocore-standard", "boto3"],
  ["aws-js", "AWS SDK for JavaScript"],
  ["stripe", "Stripe SDK for Python"],
  ["tenacity", "tenacity (Python)"],
  ["urllib3", "urllib3 (Python)"],
  ["p-retry", "p-retry (Node)"],
  ["axios-retry", "axios-retry (Node)"],
  ["got", "got (Node)"],
  ["go-retryablehttp", "go-retryablehttp (Go)"],
  ["resilience4j", "Resilience4j (Java)"],
  ["polly", "Polly (.NET)"],
];

/** @type {Situation} */
const JOB = {
  name: "my-job",
  title: "A job against a rate limit",
  example: "500 calls, 60 a minute, the OpenAI SDK",
  questions: [
    { name: "calls", label: "Calls to make", value: "500", least: 1 },
    { name: "limit", label: "Requests that the API allows", value: "60", least: 1 },
    {
      name: "period",
      label: "Per",
      value: "min",
      choices: [
        ["s", "second"],
        ["min", "minute"],
        ["h", "hour"],
      ],
    },
    {
      name: "library",
      label: "Client library",
      value: "openai",
      choices: LIBRARIES,
    },
    { name: "workers", label: "Calls at a time", value: "", least: 1, ifEmpty: "all at once" },
    { name: "seconds", label: "Seconds that one call takes", value: "1" },
  ],
  write: ({ calls, limit, period, library, workers, seconds }) => `\
description = "Does the job get through the rate limit?"
compare = ["${library}"]
trials = ${trialsFor(Number(calls))}

[workload]
${workers ? `kind = "batch"\nworkers = ${workers}\n` : ""}calls = ${calls}

[server]
name = "API"
service = "${seconds}s"
limit.requests = { burst = ${limit}, rate = "${limit}/${period}" }

# Providers seldom say how their limit works, so the advice must hold across these ranges.
[assumed]
"server.limit.requests.kind" = { why = "the limit is a token bucket", range = ["token-bucket", "fixed-window"] }
"server.limit.requests.burst" = { why = "a whole period's calls may go at once", range = [${Math.ceil(Number(limit) / 6)}, ${limit}] }
"server.retry_after" = { why = "each 429 says how long to wait", range = ["seconds", "none"] }
"server.service" = { why = "calls vary in how long they take", range = ["${Number(seconds) / 4}s", "${2 * Number(seconds)}s"] }
`,
};

/** @type {Situation} */
const OUTAGE = {
  name: "my-outage",
  title: "A service with an outage",
  example: "It hangs for 30 s. Do retries keep it down?",
  questions: [
    { name: "rate", label: "Requests a second", value: "60" },
    { name: "clients", label: "Client processes that send them", value: "10", least: 1 },
    { name: "workers", label: "Requests that it can work on at a time", value: "10", least: 1 },
    { name: "milliseconds", label: "Milliseconds that one request takes", value: "100" },
    {
      name: "kind",
      label: "In the outage, it",
      value: "pause",
      choices: [
        ["pause", "hangs, and requests pile up"],
        ["errors", "answers 503"],
        ["restart", "is down, and refuses connections"],
      ],
    },
    { name: "outage", label: "Seconds that the outage lasts", value: "30", least: 1 },
    { name: "attempts", label: "Attempts that a client makes, including the first", value: "3", least: 1 },
    { name: "timeout", label: "Seconds before a client times out", value: "2" },
  ],
  write({ rate, clients, workers, milliseconds, kind, outage, attempts, timeout }) {
    const duration = 30 + Number(outage) + Math.max(120, 4 * Number(outage));
    return `\
description = "Does the service recover from an outage?"
trials = ${trialsFor(Number(rate) * duration)}

[workload]
kind = "poisson"
clients = ${clients}
rate = "${rate}/s"
duration = "${duration}s"

[server]
name = "API"
workers = ${workers}
service = { exponential = "${milliseconds}ms" }
fault.outage = { kind = "${kind}", from = "30s", to = "${30 + Number(outage)}s" }

[policy.my-policy]
attempts = ${attempts}
timeout = "${timeout}s"
backoff = { base = "100ms", jitter = "full" }
`;
  },
};

/** @type {Situation} */
const FLEET = {
  name: "my-fleet",
  title: "A fleet that reconnects",
  example: "10,000 devices, and their servers restart",
  questions: [
    { name: "clients", label: "Connected clients", value: "10000", least: 1 },
    { name: "replicas", label: "Servers", value: "2", least: 1 },
    { name: "milliseconds", label: "Milliseconds of CPU for one handshake", value: "5" },
    { name: "outage", label: "Seconds that the servers are down", value: "10", least: 1 },
    {
      name: "library",
      label: "Clients reconnect",
      value: "every-5s",
      choices: [
        ["every-5s", "every 5 s, with a timeout of 5 s"],
        ["socket-io", "as Socket.IO does"],
        ["paho-mqtt", "as paho-mqtt does"],
        ["grpc-reconnect", "as a gRPC channel does"],
      ],
    },
  ],
  write({ clients, replicas, milliseconds, outage, library }) {
    const handshakes = (Number(clients) * Number(milliseconds)) / 1000 / Number(replicas);
    const isAPreset = library !== "every-5s";
    return `\
description = "How soon is the fleet connected again after a restart?"
compare = ["${library}"]
trials = ${trialsFor(10 * Number(clients))}

[workload]
kind = "connected"
clients = ${clients}
duration = "${Math.ceil(10 + Number(outage) + Math.max(160, 6 * handshakes))}s"

[server]
replicas = ${replicas}
workers = 1
latency = { uniform = ["10ms", "60ms"] }
connections = { handshake = "${milliseconds}ms", round_trips = 2, backlog = 1024 }
fault.restart = { kind = "restart", from = "10s", to = "${10 + Number(outage)}s" }
${isAPreset ? "" : `\n[policy.${library}]\ntimeout = "5s"\nbackoff = { kind = "constant", base = "5s" }\n`}`;
  },
};

export const SITUATIONS = [JOB, OUTAGE, FLEET];

/**
 * A large scenario gets fewer trials, so that its first result comes soon.
 * @param {number} calls In one trial.
 * @returns {number}
 */
function trialsFor(calls) {
  return Math.min(Math.max(5 * Math.round(50_000 / calls), 5), 100);
}
