// The two ways to reach the engine: a worker that runs the WebAssembly in this file, or `retrystorm ui`.

/** @import { Message } from "./protocol.js" */
import { gunzip } from "./bytes.js";
import { byId } from "./dom.js";

/**
 * Sends one request, and gives `receive` each message about it. Aborting stops the engine's work.
 * @typedef {(request: string, receive: (message: Message) => void, signal: AbortSignal) => Promise<void>} Transport
 */

const MOST_IDLE_WORKERS = 3;

const gzippedModule = document.getElementById("module")?.textContent;

export const isInThePage = Boolean(gzippedModule);

/** @type {Transport} */
export const exchange = gzippedModule ? withWorkers(gzippedModule) : withTheServer;

/** @type {Transport} */
async function withTheServer(request, receive, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("engine", { method: "POST", headers, body: request, signal }).catch(() => {
    throw new Error("`retrystorm ui` does not answer. Start it again and reload this page; your changes are kept.");
  });
  if (!response.ok || !response.body) throw new Error(await response.text());

  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) receive(JSON.parse(line));
  }
}

/**
 * @param {string} gzippedModule In base64.
 * @returns {Transport}
 */
function withWorkers(gzippedModule) {
  const headers = { "Content-Type": "application/wasm" };
  const compiled = WebAssembly.compileStreaming(new Response(gunzip(gzippedModule), { headers }));
  const script = URL.createObjectURL(new Blob([byId("worker").textContent ?? ""], { type: "text/javascript" }));
  // These start while the module compiles.
  const idle = [new Worker(script), new Worker(script)];

  return async (request, receive, signal) => {
    const module = await compiled;
    signal.throwIfAborted();
    const worker = idle.pop() ?? new Worker(script);
    try {
      await converse(worker, { module, request }, receive, signal);
    } catch (error) {
      // A busy worker hears no message, so this is the only way to stop it.
      worker.terminate();
      throw error;
    }
    if (idle.length < MOST_IDLE_WORKERS) idle.push(worker);
    else worker.terminate();
  };
}

/**
 * @param {Worker} worker
 * @param {{ module: WebAssembly.Module, request: string }} task
 * @param {(message: Message) => void} receive
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
function converse(worker, task, receive, signal) {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    worker.onerror = (event) => {
      event.preventDefault();
      // Rust traps when it cannot allocate.
      const cause = event.message.includes("unreachable") ? ", most likely for want of memory" : "";
      const remedy = "Download the scenario, and run it on the command line.";
      reject(new Error(`The engine stopped${cause}. ${remedy} (${event.message})`));
    };
    worker.onmessage = (event) => {
      /** @type {Message} */
      const message = JSON.parse(event.data);
      if (message.answer || message.error) resolve();
      receive(message);
    };
    worker.postMessage(task);
  });
}
