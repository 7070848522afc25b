//! Charts that go into a document by themselves.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::headline::STALL;
use crate::support::Sandbox;

const HERD: &str = "run herd --trials 5 --policy no-jitter,paced";

fn words(svg: &str) -> String {
    let text = Regex::new(r"<text[^>]*>([^<]*)</text>").unwrap();
    Vec::from_iter(text.captures_iter(svg).map(|found| found[1].to_owned())).join(" ")
}

fn attribute(svg: &str, name: &str) -> String {
    Regex::new(&format!(r#" {name}="([^"]*)""#))
        .unwrap()
        .captures(svg)
        .unwrap()[1]
        .to_owned()
}

#[test]
fn out_may_name_one_picture() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{HERD} --out docs/herd.png"));
    sandbox.ok(&format!("{HERD} --out docs/herd.png --theme dark"));
    sandbox.ok(&format!(
        "{HERD} --out docs/over-time.SVG --chart attempts --title Mine"
    ));
    sandbox.ok("explain openai --out docs/waits.svg");
    let files = std::fs::read_dir(sandbox.path().join("docs")).unwrap();
    let names: BTreeSet<_> = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    assert_eq!(
        Vec::from_iter(names),
        ["herd.png", "over-time.SVG", "waits.svg"]
    );
    assert!(
        std::fs::read(sandbox.path().join("docs/herd.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    assert_eq!(
        attribute(&sandbox.read("docs/over-time.SVG"), "aria-label"),
        "Mine"
    );
}

#[test]
fn a_picture_never_replaces_someone_elses_file() {
    let sandbox = Sandbox::new();
    sandbox.write("logo.svg", "<svg>retrystorm</svg>");
    sandbox.refuses(
        &format!("{HERD} --out logo.svg"),
        &["not a chart that retrystorm drew"],
    );
    assert_eq!(sandbox.read("logo.svg"), "<svg>retrystorm</svg>");
    sandbox.refuses(
        &format!("{HERD} --out a.png --chart attempts,calls"),
        &["one chart"],
    );
    sandbox.refuses(
        &format!("{HERD} --out a.png --chart sweep"),
        &["does not suit", "comparison"],
    );
    sandbox.refuses(&format!("{HERD} --out a.jpg"), &[".png or an .svg"]);
}

#[test]
fn a_chart_names_the_numbers_behind_it_and_no_flag() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "{HERD} --vary workload.clients=30..100:10 --out out"
    ));
    for (chart, calls) in [
        ("sweep", "30 calls"),
        ("attempts", "100 calls"),
        ("comparison", "100 calls"),
    ] {
        let words = words(&sandbox.read(&format!("out/{chart}.svg")));
        for part in [calls, "burst 20 at 10/s", "backoff 500ms doubling up to 8s"] {
            assert!(words.contains(part), "{chart} should say {part}: {words}");
        }
        assert!(!words.contains("--"), "{words}");
    }
}

#[test]
fn text_grows_with_the_size() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{HERD} --out slide.svg --size 1920x1080"));
    let svg = sandbox.read("slide.svg");
    assert_eq!(
        [attribute(&svg, "width"), attribute(&svg, "height")],
        ["1920", "1080"]
    );
    let units: f64 = attribute(&svg, "viewBox")
        .split(' ')
        .nth(2)
        .unwrap()
        .parse()
        .unwrap();
    let sizes = Regex::new(r#"font-size="([\d.]+)""#).unwrap();
    let pixels = sizes
        .captures_iter(&svg)
        .map(|found| found[1].parse::<f64>().unwrap() * 1920.0 / units);
    assert!(pixels.fold(f64::INFINITY, f64::min) >= 24.0);
}

#[test]
fn two_charts_have_two_titles_in_one_report() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{HERD} --out out --chart completed --title 'First' --chart comparison --title 'Second, too'"));
    let report = sandbox.read("out/report.md");
    let images: Vec<_> = report
        .lines()
        .filter(|line| line.starts_with("!["))
        .collect();
    assert_eq!(
        images,
        ["![First](completed.svg)", "![Second, too](comparison.svg)"]
    );
    sandbox.refuses(
        &format!("{HERD} --out out --chart calls --title A --title B"),
        &["2 titles"],
    );
}

#[test]
fn rows_side_by_side_show_the_same_trial() {
    let sandbox = Sandbox::with(&format!(
        "{STALL}variant.a = {{}}\nvariant.b.server.workers = 9"
    ));
    sandbox.ok("run s.toml --out out");
    let timeline = sandbox.read("out/timeline.csv");
    let mut lines = timeline
        .lines()
        .map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let [trial, calls] =
        ["trial", "calls"].map(|name| header.iter().position(|own| *own == name).unwrap());
    let mut by_row: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in lines {
        by_row
            .entry((line[0], line[1]))
            .or_default()
            .push((line[trial], line[calls]));
    }
    // The same calls arrive at the same times in all four.
    assert_eq!(by_row.len(), 4);
    assert_eq!(BTreeSet::from_iter(by_row.values()).len(), 1);
}

#[test]
fn a_fleet_has_a_diagram_and_classes_have_a_chart() {
    let text = "
        trials = 2
        workload = { kind = 'poisson', rate = '50/s', duration = '5s', class = { reads.share = '80%', writes = {} } }
        server = { name = 'shop', replicas = 6, zones = 3, workers = 2, queue.size = 7, service = '5ms', depends_on = 'db', cache.keys = 100 }
        service.db.service = '1ms'
        policy.p.attempts = 1";
    let sandbox = Sandbox::with(text);
    sandbox.says(
        "run s.toml --out out",
        &["shop 6 replicas in 3 zones", "└▶ db"],
    );
    let diagram = words(&sandbox.read("out/system.svg"));
    for part in ["shop", "zone 0", "zone 2", "a queue of 7", "cache", "db"] {
        assert!(diagram.contains(part), "{part}: {diagram}");
    }
    assert!(words(&sandbox.read("out/classes.svg")).contains("writes success rate"));
}
