//! The playground's engine as a WebAssembly module. `src/ui/page/worker.js` is its other half.
//!
//! Only the names that cross the border are marked `unsafe`, as Rust requires. No code here follows a raw pointer.
#![cfg(target_family = "wasm")]

use std::cell::RefCell;

use retrystorm::{Playground, Runner};

thread_local! {
    static REQUEST: RefCell<Vec<u8>> = RefCell::default();
}

// SAFETY: the worker defines it with this signature, and only reads those bytes before it returns.
#[link(wasm_import_module = "worker")]
unsafe extern "C" {
    safe fn send(message: *const u8, length: usize);
}

/// Where the worker must write a request, given its length in bytes.
// SAFETY: nothing else in the module has this name.
#[unsafe(no_mangle)]
pub extern "C" fn make_room_for_request(length: usize) -> *mut u8 {
    REQUEST.set(vec![0; length]);
    REQUEST.with_borrow_mut(|request| request.as_mut_ptr())
}

/// Answers the request that the worker has written.
// SAFETY: nothing else in the module has this name.
#[unsafe(no_mangle)]
pub extern "C" fn answer_request() {
    Playground::answer(&REQUEST.take(), Runner::new(), |message| {
        send(message.as_ptr(), message.len())
    });
}
