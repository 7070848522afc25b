"""The library in WebAssembly. $RETRYSTORM_WASM names the build of examples/webassembly.rs."""

import os

import pytest
import wasmtime


@pytest.mark.skipif("RETRYSTORM_WASM" not in os.environ, reason=".ci/run builds the module")
def test_it_gives_the_native_figures_and_needs_nothing_from_its_host():
    store = wasmtime.Store()
    module = wasmtime.Module.from_file(store.engine, os.environ["RETRYSTORM_WASM"])
    linker = wasmtime.Linker(store.engine)
    linker.define_unknown_imports_as_traps(module)
    main = linker.instantiate(store, module).exports(store)["main"]
    assert main(store, 0, 0) == 0
