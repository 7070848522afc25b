// Runs the engine's WebAssembly off the page's thread. `web/src/lib.rs` is its other half.

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} make_room_for_request
 * @property {() => void} answer_request
 */

/** @type {Exports | undefined} */
let engine;

/**
 * WebAssembly gives an address past 2 GiB as a negative number.
 * @param {Exports} engine
 * @param {number} address
 * @param {number} length
 * @returns {Uint8Array}
 */
function bytesAt(engine, address, length) {
  return new Uint8Array(engine.memory.buffer, address >>> 0, length);
}

/**
 * @param {number} address
 * @param {number} length
 * @returns {void}
 */
function send(address, length) {
  if (engine) postMessage(new TextDecoder().decode(bytesAt(engine, address, length)));
}

/**
 * @param {MessageEvent<{ module: WebAssembly.Module, request: string }>} event
 * @returns {void}
 */
function answer({ data }) {
  engine ??= /** @type {Exports} */ (new WebAssembly.Instance(data.module, { worker: { send } }).exports);
  const request = new TextEncoder().encode(data.request);
  const address = engine.make_room_for_request(request.length);
  bytesAt(engine, address, request.length).set(request);
  engine.answer_request();
}

addEventListener("message", answer);
