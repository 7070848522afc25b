//! Every `toml` block of the docs is a scenario that runs, and every `sh` block's commands succeed.

use std::path::Path;

use crate::support::Sandbox;

fn check(page: &Path) {
    let sandbox = Sandbox::new();
    let text = std::fs::read_to_string(page).unwrap();
    for (language, block) in text
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|fenced| fenced.split_once('\n'))
    {
        if language == "toml" {
            let name = block
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("# "))
                .filter(|name| name.ends_with(".toml"));
            sandbox.write(name.unwrap_or("snippet.toml"), block);
            let ran = sandbox.call(&format!(
                "run {} --trials 2",
                name.unwrap_or("snippet.toml")
            ));
            assert!(ran.code < 2, "{page:?}: {}", ran.err);
        } else if language == "sh" {
            for line in block
                .replace("\\\n", " ")
                .lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                sandbox.ok(line
                    .strip_prefix("retrystorm ")
                    .unwrap_or_else(|| panic!("{page:?}: {line}")));
            }
        }
    }
    let links = text
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split([')', '#']).next());
    for link in links.filter(|link| !link.is_empty() && !link.starts_with("http")) {
        assert!(
            page.with_file_name(link).exists(),
            "{page:?} links to {link}"
        );
    }
}

#[test]
fn snippets_run_and_links_lead_somewhere() {
    let pages = ["docs", "docs/reference"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
        .chain(["README.md".into()])
        .for_each(|page| check(&page));
}
