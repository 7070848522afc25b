//! Charts must not hide or invent anything.

use crate::support::Sandbox;

fn chart(flags: &str, name: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("run {flags} --trials 2 --out out"));
    sandbox.read(&format!("out/{name}.svg"))
}

fn texts(svg: &str) -> Vec<String> {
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
