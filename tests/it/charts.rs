//! Charts must not hide or invent anything.

use crate::support::Sandbox;

pub fn chart(flags: &str, name: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("run {flags} --trials 2 --out out"));
    sandbox.read(&format!("out/{name}.svg"))
}

pub fn texts(svg: &str) -> Vec<String> {
    let page = roxmltree::Document::parse(svg).unwrap();
    let texts = page.descendants().filter(|node| node.has_tag_name("text"));
    texts
        .map(|node| node.text().unwrap_or_default().trim().to_owned())
        .collect()
}

#[test]
fn statuses_are_names_and_not_a_scale() {
    let texts = texts(&chart("out-of-credit --policy openai", "sweep"));
    let statuses = texts.iter().filter(|text| {
        text.parse()
            .is_ok_and(|tick: u32| (401..=429).contains(&tick))
    });
    assert_eq!(statuses.take(2).collect::<Vec<_>>(), ["429", "402"]);
}

#[test]
fn a_stuck_policy_runs_on_to_the_horizon() {
    assert!(
        chart("counts-rejections --policy retry-after", "completed").contains("20 calls by 60.0 s")
    );
}

#[test]
fn a_curve_on_top_of_another_is_dashed() {
    let dashed = |policies: &str| {
        let svg = chart(
            &format!("herd --policy {policies} --vary workload.clients=50,100"),
            "sweep",
        );
        svg.contains("stroke-dasharray")
    };
    assert!(dashed("openai,anthropic"));
    assert!(!dashed("no-jitter,paced"));
}

#[test]
fn a_storm_is_drawn_without_gaps_to_its_end() {
    let svg = chart(
        "retry-after-zero --set policy.obedient.hint.min=0s",
        "calls",
    );
    let page = roxmltree::Document::parse(&svg).unwrap();
    let place = |dot: roxmltree::Node| {
        ["cy", "cx"].map(|name| dot.attribute(name).unwrap().parse().unwrap())
    };
    let mut dots: Vec<[u32; 2]> = page
        .descendants()
        .filter(|node| node.has_tag_name("circle"))
        .map(place)
        .collect();
    dots.sort();
    // The top line is the call that is rejected every 10 ms or so for all 8 s.
    let line: Vec<u32> = dots
        .iter()
        .filter(|[y, _]| *y == dots[0][0])
        .map(|[_, x]| *x)
        .collect();
    let widest_gap = line.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    assert!(50 * widest_gap < line[line.len() - 1] - line[0]);
}

#[test]
fn panels_share_a_scale_unless_it_would_flatten_most() {
    assert!(!chart("herd", "attempts").contains("own scale"));
    assert!(chart("reconnect", "attempts").contains("own scale"));
}

#[test]
fn a_chart_is_drawn_to_order_from_a_run_or_a_saved_result() {
    let sandbox = Sandbox::new();
    let flags = "--chart completed --chart-policy paced,no-jitter --title 'Pace <it> & win' --size 640x400 --theme dark --log-axis";
    sandbox.ok(&format!("run herd --trials 5 {flags} --out direct"));
    sandbox.ok("run herd --trials 5 --out saved");
    sandbox.ok(&format!("report saved {flags} --out out"));
    let svg = sandbox.read("out/completed.svg");
    assert!(svg == sandbox.read("direct/completed.svg"));
    assert!(!sandbox.path().join("out/comparison.svg").exists());
    assert!(svg.contains("width=\"640\" height=\"400\"") && !svg.contains("#FFFFFF"));
    let texts = texts(&svg);
    let has = |text: &str| texts.iter().any(|own| own == text);
    assert_eq!(texts[0], "Pace <it> & win");
    assert!(has("paced") && has("no-jitter") && !has("full-jitter") && has("calls succeeded, log"));
}

#[test]
fn a_log_axis_has_no_zero_so_it_gets_dots_rather_than_bars() {
    let sandbox = Sandbox::new();
    sandbox.ok("run herd --trials 5 --chart comparison --log-axis --out out");
    let svg = sandbox.read("out/comparison.svg");
    // Five policies, each with its 429s and its completion.
    assert_eq!(svg.matches("<circle").count(), 10);
}

#[test]
fn a_chart_that_cannot_be_drawn_is_refused_or_named() {
    let sandbox = Sandbox::new();
    sandbox.refuses(
        "run herd --chart atempts --out out",
        &["did you mean `attempts`"],
    );
    sandbox.refuses(
        "run herd --chart-policy pace --out out",
        &["did you mean `paced`"],
    );
    sandbox.refuses("run herd --size 99999x10 --out out", &["width", "4000"]);
    sandbox.refuses("run herd --theme dark", &["--out"]);
    let ran = sandbox.call("run herd --trials 2 --chart sweep,calls --size 900x200 --out out");
    assert!(
        ran.err.contains("`sweep` does not suit") && ran.err.contains("`calls` needs a height"),
        "{}",
        ran.err
    );
}

#[test]
fn a_sweep_plots_what_is_required() {
    let flags = "herd --policy paced --vary workload.clients=30,60,90 --require 'latency_p50_s.p95 < 2s' --require-at any --chart sweep";
    let svg = chart(flags, "sweep");
    assert!(
        texts(&svg)
            .join(" ")
            .contains("p95 of median latency under 2.0 s")
    );
    // One dashed line is in the legend, and the other is the bound.
    assert_eq!(svg.matches("stroke-dasharray").count(), 2);
    let table = Sandbox::new().ok(&format!(
        "run {flags} --trials 2 --out out --format markdown"
    ));
    let passes = ["30", "60", "90"].into_iter().filter_map(|clients| {
        let mut lines = table.lines();
        lines.find_map(|line| {
            line.strip_prefix(&format!("| {clients} |"))?
                .split('|')
                .next()
        })
    });
    assert_eq!(passes.collect::<Vec<_>>(), [" yes ", " yes ", " no "]);
}

#[test]
fn among_too_many_policies_the_winner_stays_and_the_rest_are_named() {
    let mut text =
        "trials = 3\nworkload.clients = 30\nserver.limit.r = { burst = 20, rate = '10/s' }\n"
            .to_owned();
    for seconds in 1..30 {
        text += &format!(
            "policy.wait-{seconds}.backoff = {{ kind = 'constant', base = '{}s' }}\n",
            seconds + 1
        );
    }
    let sandbox = Sandbox::with(&(text + "policy.winner.use = 'paced'"));
    let grid = "--vary workload.clients=29,30 --vary server.limit.r.burst=19,20";
    for (name, flags, left_out) in [
        ("comparison", "", "6 left out"),
        ("heat-map", grid, "18 left out"),
    ] {
        sandbox.ok(&format!("run s.toml {flags} --chart {name} --out out"));
        let texts = texts(&sandbox.read(&format!("out/{name}.svg")));
        assert!(
            texts.contains(&"winner".into()) && !texts.contains(&"wait-29".into()),
            "{name}"
        );
        assert!(texts.join(" ").contains(left_out), "{name}");
    }
}

#[test]
fn a_design_that_loses_calls_is_marked_as_such() {
    let is_marked = |policies: &str| {
        texts(&chart(
            &format!("herd --policy {policies} --chart tradeoff"),
            "tradeoff",
        ))
        .contains(&"loses calls".into())
    };
    assert!(is_marked("openai,paced"));
    assert!(!is_marked("no-jitter,paced"));
}

#[test]
fn the_pareto_chart_gives_the_goal_and_the_leading_settings() {
    let sandbox = Sandbox::new();
    let tuned = sandbox.json(
        "tune herd --policy no-jitter --trials 2 --vary policy.*.backoff.base=1s..3s --out out",
    );
    let winner = tuned["tuned"][0]["confirmed"]["point"]["policy.*.backoff.base"]
        .as_str()
        .unwrap();
    let words = texts(&sandbox.read("out/pareto.svg")).join(" ");
    assert!(
        words.contains("least completion_s.p95")
            && words.contains(&format!("1. no-jitter, base = {winner}")),
        "{words}"
    );
}

#[test]
fn a_batch_of_brief_calls_has_no_chart_of_calls() {
    let sandbox = Sandbox::with(
        "workload = { kind = 'batch', calls = 500 }\nserver.service = '1s'\npolicy.p.attempts = 1",
    );
    sandbox.ok("run s.toml --trials 1 --out out");
    assert!(!sandbox.path().join("out/calls.svg").exists());
}
