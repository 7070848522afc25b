//! The least that a program can do to run each benchmarked model: fixed policies and servers, and one count.
//!
//! `speed.py` prints retrystorm's distance from these loops. Each prints the attempts that it made.

mod fleet;
mod herd;
mod instant;
mod latency;
mod overload;

const USAGE: &str =
    "usage: plain_loop herd|latency CALLS TRIALS, or plain_loop overload|fleet SECONDS TRIALS";

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let numbers: Vec<u64> = arguments
        .iter()
        .filter_map(|text| text.parse().ok())
        .collect();
    let attempts = match (arguments.first().map(String::as_str), &numbers[..]) {
        (Some("herd"), &[calls, trials]) => instant::run(calls, trials),
        (Some("latency"), &[calls, trials]) => latency::run(calls, trials),
        (Some("overload"), &[seconds, trials]) => overload::run(seconds, trials),
        (Some("fleet"), &[seconds, trials]) => fleet::run(seconds, trials),
        _ => {
            println!("{USAGE}");
            return;
        }
    };
    println!("{attempts}");
}
