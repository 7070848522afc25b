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
 * plotters links wasm-bindgen, for a canvas that the engine never uses. Its imports must be there all the same.
 * @param {WebAssembly.Module} module
 * @returns {WebAssembly.Imports}
 */
function importsOf(module) {
  /** @type {WebAssembly.Imports} */
  const imports = {};
  for (const { module: group, name } of WebAssembly.Module.imports(module)) {
    imports[group] ??= {};
    imports[group][name] = () => {
      throw new Error(`the engine called ${name}, which the page does not have`);
    };
  }
  return { ...imports, worker: { send } };
}

/**
 * @param {MessageEvent<{ module: WebAssembly.Module, request: string }>} event
 * @returns {void}
 */
function answer({ data }) {
  engine ??= /** @type {Exports} */ (new WebAssembly.Instance(data.module, importsOf(data.module)).exports);
  const request = new TextEncoder().encode(data.request);
  const address = engine.make_room_for_request(request.length);
  bytesAt(engine, address, request.length).set(request);
  engine.answer_request();
}

addEventListener("message", answer);
