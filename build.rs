//! `include_dir!` does not notice a changed or added file by itself.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=src/ui/page");
}
