//! Messages that name a flag of the command line, reworded for the page.

const PHRASES: &[(&str, &str)] = &[
    ("with --column ", "under Columns, as "),
    ("--column ", "Columns: "),
    ("; --status chooses others", ""),
    ("--server tries", "choose “the server” above. That tries"),
    ("pass --clients N", "raise the number of client processes"),
    ("Leave out --policy to", "Choose “every layer” above to"),
    (
        "Choose another with --set.",
        "To choose another, stop the sweep and set that value.",
    ),
    ("(--seed ", "(seed "),
    (", as in `--policy ", ", such as `"),
    ("the one from --set", "the one from `set`"),
    ("; use --policy", "; use `compare`"),
    (", use --policy", ", use `compare`"),
    ("(--policy brings", "(`compare` brings"),
    ("leave it out with --policy", "leave it out of `compare`"),
    ("as `--set` takes it, ", ""),
    (
        "import again with --sampled if there was",
        "raise the rate if there was",
    ),
    (
        "name its first service with --entry",
        "import only its traces",
    ),
    (
        "`retrystorm fit` can find",
        "A log of its requests can show",
    ),
];

pub(super) fn without_flags(text: &str) -> String {
    let replace = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
    PHRASES.iter().fold(text.to_owned(), replace)
}
