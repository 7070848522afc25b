//! Which client makes each call of a Poisson workload.

use crate::support::{Reference, Sandbox, assert_agrees, run, sd_of_share};

#[test]
fn a_limit_for_each_client_loses_what_erlang_says() {
    for (seed, clients) in [(1, 2), (2, 20), (3, 100)] {
        let text = format!(
            "trials = 10
            seed = {seed}
            workload = {{ kind = 'poisson', clients = {clients}, rate = '{clients}/s', duration = '500s' }}
            server.limit.user = {{ scope = 'client', burst = 1, rate = '2/s' }}
            policy.once.attempts = 1"
        );
        // Each client offers 0.5 erlangs to one token, so 0.5 / 1.5 of its calls are lost.
        let expected = Reference::exact(
            2.0 / 3.0,
            sd_of_share(2.0 / 3.0, 500.0 * f64::from(clients)),
        );
        assert_agrees(&run(&text, &[]).rows()[0], "success_rate", expected);
    }
}

#[test]
fn the_gaps_between_one_clients_calls_are_exponential() {
    for (seed, clients) in [(1, 2), (2, 3), (3, 8)] {
        let text = format!(
            "seed = {seed}
            workload = {{ kind = 'poisson', clients = {clients}, rate = '{clients}/s', duration = '1000s' }}
            policy.once.attempts = 1"
        );
        let events = Sandbox::with(&text).trace("");
        for client in 0..clients {
            let own = events
                .iter()
                .filter(|event| event["event"] == "call" && event["client"] == client);
            let starts: Vec<f64> = own
                .map(|event| event["start_s"].as_f64().unwrap())
                .collect();
            let mut gaps: Vec<f64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
            gaps.sort_by(f64::total_cmp);
            let count = gaps.len() as f64;
            let distance =
                |(rank, gap): (usize, &f64)| (rank as f64 / count - (1.0 - (-gap).exp())).abs();
            let greatest = gaps.iter().enumerate().map(distance).fold(0.0, f64::max);
            // Kolmogorov and Smirnov's test, at the level of 0.1%.
            assert!(
                greatest < 1.95 / count.sqrt(),
                "client {client} of {clients}: {greatest}"
            );
        }
    }
}
