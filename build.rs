//! `include_dir!` does not notice a changed or added scenario by itself.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
