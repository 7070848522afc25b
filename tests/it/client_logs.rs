//! `fit` on logs that stamp each answer, and have no durations.

use retrystorm::{Fit, FitOutcome, ObservedLog, Runner};

use crate::support::{Chance, Sandbox};

/// Attempts at random, at this `rate`. A success is logged a draw of `delay` after it began, and a rejection at once.
fn fit_of(rate: f64, seconds: f64, delay: [f64; 2], mut admits: impl FnMut(f64) -> bool) -> Fit {
    let mut chance = Chance::new(1);
    let (mut now, mut log) = (0.0, "time_s,status\n".to_owned());
    while now < seconds {
        now += chance.exponential(1.0 / rate);
        let late = delay[0] + chance.share() * (delay[1] - delay[0]);
        let (stamp, status) = if admits(now) {
            (now + late, 200)
        } else {
            (now, 429)
        };
        log += &format!("{stamp:.3},{status}\n");
    }
    let log = ObservedLog::from_bytes("client.csv", log.into_bytes(), &[]).unwrap();
    log.fit(&[], &Runner::new()).unwrap()
}

fn bucket(burst: f64, rate: f64) -> impl FnMut(f64) -> bool {
    let (mut tokens, mut last) = (burst, 0.0);
    move |now| {
        tokens = f64::min(burst, tokens + (now - last) * rate);
        last = now;
        let admits = tokens >= 1.0;
        tokens -= f64::from(admits);
        admits
    }
}

#[test]
fn a_bucket_is_found_behind_successes_that_are_logged_late() {
    let fit = fit_of(5.0, 200.0, [0.5, 1.5], bucket(15.0, 2.5));
    let limit = &fit.best().unwrap().limits[0];
    assert_eq!(
        (fit.outcome, limit.settings["rate"].as_str()),
        (FitOutcome::Estimated, Some("150/min"))
    );
    assert!((limit.numbers[0].low..=limit.numbers[0].high.unwrap()).contains(&15.0));
}

#[test]
fn so_is_a_window_behind_answers_that_take_many_seconds() {
    let mut used = [0; 20];
    let fit = fit_of(1.0, 600.0, [4.0, 20.0], |now| {
        let window = &mut used[((now + 17.0) / 60.0) as usize];
        *window += 1;
        *window <= 20
    });
    assert_eq!(
        fit.best().unwrap().description(),
        "fixed window of 20 per 60s"
    );
}

#[test]
fn a_burst_that_the_delay_hides_leaves_only_the_rate() {
    let fit = fit_of(20.0, 100.0, [2.0, 6.0], bucket(3.0, 10.0));
    assert_eq!(fit.outcome, FitOutcome::Unexplained);
    assert!((fit.rate_while_rejecting.unwrap() / 10.0 - 1.0).abs() < 0.05);
}

#[test]
fn rejections_at_random_are_no_limit_even_if_they_begin_late() {
    for start in [0.0, 150.0] {
        let mut chance = Chance::new(2);
        let fit = fit_of(6.0, 300.0, [0.5, 1.5], |now| {
            now < start || chance.share() > 0.3
        });
        assert_eq!(fit.outcome, FitOutcome::Unexplained);
    }
}

#[test]
fn a_long_log_is_searched_in_samples_for_short_periods_and_for_long_ones() {
    let of_bucket = fit_of(100.0, 300.0, [0.0; 2], bucket(100.0, 50.0));
    assert_eq!(
        of_bucket.best().unwrap().description(),
        "token bucket of burst 100 at 50/s"
    );
    let mut used = [0; 5];
    let of_window = fit_of(5.0, 4.0 * 3600.0, [0.0; 2], |now| {
        used[(now / 3600.0) as usize] += 1;
        used[(now / 3600.0) as usize] <= 5000
    });
    let settings = &of_window.best().unwrap().limits[0].settings;
    assert_eq!(
        (settings["limit"].as_u64(), settings["window"].as_str()),
        (Some(5000), Some("1h"))
    );
}

#[test]
fn artillerys_totals_give_the_rate_and_no_more() {
    let period = |index: u64| {
        format!(
            r#"{{"period": "{}", "counters": {{"http.requests": 100, "http.codes.200": 30, "http.codes.429": 70}}}}"#,
            1_772_442_000_000 + index * 10_000
        )
    };
    let sandbox = Sandbox::new();
    let periods: Vec<_> = (0..6).map(period).collect();
    sandbox.write(
        "report.json",
        format!(r#"{{"intermediate": [{}]}}"#, periods.join(",")),
    );
    let fit = sandbox.json("fit report.json");
    assert_eq!([&fit["attempts"], &fit["rejected"]], [600, 420]);
    assert!((fit["rate_while_rejecting"].as_f64().unwrap() - 3.0).abs() < 0.05);
    assert_eq!(fit["candidates"], serde_json::json!([]));
}

#[test]
fn a_number_with_no_unit_is_an_error_that_names_the_setting() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "took.csv",
        "time_s,status,duration\n0.5,200,1.25\n0.75,429,0.5\n",
    );
    sandbox.refuses(
        "fit took.csv --column elapsed=duration",
        &["`duration`", "elapsed_unit"],
    );
    sandbox.ok("fit took.csv --column elapsed=duration --column elapsed_unit=1ms");
    sandbox.write("ticks.csv", "time,status\n15,200\n250,429\n");
    sandbox.refuses("fit ticks.csv", &["time_unit"]);
}
