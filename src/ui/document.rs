//! The page as one HTML document, put together from the files in `page/`.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use include_dir::{Dir, include_dir};
use maud::{DOCTYPE, PreEscaped, html};
use serde_json::{Map, Value, json};

use super::request::PackedAsJson;
use crate::report::Theme;
use crate::report::charts::{colour, darkening_rules};
use crate::scenario::{LARGEST_FILES, Packed, Preset};
use crate::search::Target;

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/ui/page");

/// A file's nonce is no secret, but it need not be: markup that a script inserts never runs its `<script>` elements.
/// What the nonce does is to forbid handlers such as `onerror`.
const NONCE: &str = "playground";
const COLOURS: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Engine<'a> {
    OnTheServer,
    /// Gzipped WebAssembly.
    InThePage(&'a [u8]),
}

pub(super) fn render(opening: &Packed, engine: Engine) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(content_policy(engine));
                link rel="icon" href="data:,";
                title { "retrystorm" }
                style {
                    @for (_, sheet) in files_ending_in(".css") { (PreEscaped(sheet)) }
                    ":root.dark {" (PreEscaped(darkening_rules())) "}"
                }
                script type="importmap" nonce=(NONCE) { (in_a_script(&import_map())) }
            }
            body {
                @for (_, body) in files_ending_in("body.html") { (PreEscaped(body)) }
                script #setup type="application/json" { (in_a_script(&setup(opening))) }
                @if let Engine::InThePage(module) = engine {
                    script #module type="application/gzip" { (PreEscaped(BASE64_STANDARD.encode(module))) }
                    script #worker type="text/plain" { @for (_, code) in files_ending_in("worker.js") { (PreEscaped(code)) } }
                }
                script type="module" nonce=(NONCE) { (PreEscaped(r#"import "page/main.js";"#)) }
            }
        }
    };
    markup.into_string() + "\n"
}

/// The page may reach its own engine, and nothing else.
fn content_policy(engine: Engine) -> String {
    let scripts = match engine {
        Engine::OnTheServer => "; connect-src 'self'",
        Engine::InThePage(_) => " 'wasm-unsafe-eval'; worker-src blob:",
    };
    format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'nonce-{NONCE}'{scripts}"
    )
}

/// The name and text of each, in the order of their names.
fn files_ending_in(ending: &str) -> Vec<(&'static str, &'static str)> {
    let files = PAGE
        .files()
        .filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
    let mut files: Vec<_> = files.filter(|(name, _)| name.ends_with(ending)).collect();
    files.sort_unstable();
    files
}

/// Each module as a `data:` address, so that no bundler is needed. Such a module has no folder to import from.
fn import_map() -> Value {
    let mut imports = Map::new();
    for (name, code) in files_ending_in(".js") {
        let code = code.replace(r#"from "./"#, r#"from "page/"#) + "//# sourceURL=" + name;
        let address = format!(
            "data:text/javascript;charset=utf-8;base64,{}",
            BASE64_STANDARD.encode(code)
        );
        imports.insert(format!("page/{name}"), address.into());
    }
    json!({ "imports": imports })
}

/// All that the page knows before it asks the engine anything.
fn setup(opening: &Packed) -> Value {
    let summary = |preset: &Preset| {
        preset
            .description()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let scenario = |preset: &Preset| json!({ "name": preset.name, "question": summary(preset), "text": preset.text });
    let policy = |preset: &Preset| json!({ "name": preset.name, "summary": summary(preset) });
    let palette = |theme: Theme| {
        (0..COLOURS)
            .map(|place| theme.hex(colour(Some(place))))
            .collect::<Vec<_>>()
    };
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "opening": PackedAsJson::of(opening),
        "scenarios": Preset::scenarios().iter().map(scenario).collect::<Vec<_>>(),
        "policies": Preset::policies().iter().map(policy).collect::<Vec<_>>(),
        "targets": Target::ALL.map(|target| json!({ "name": target.name(), "title": target.title() })),
        "palettes": { "light": palette(Theme::Light), "dark": palette(Theme::Dark) },
        "largestFiles": LARGEST_FILES,
    })
}

/// A user's text could otherwise end the element, with `</script>`.
fn in_a_script(value: &Value) -> PreEscaped<String> {
    PreEscaped(value.to_string().replace('<', "\\u003c"))
}
