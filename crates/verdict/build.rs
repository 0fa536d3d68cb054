//! Finds the shipped policies. `policies` is a link to the repository's folder, which `cargo package`
//! turns into a copy, and which Git on Windows checks out as a text file.

fn main() {
    let is_folder = std::path::Path::new("policies").is_dir();
    let folder = if is_folder { "." } else { "../.." };
    println!("cargo::rustc-env=POLICIES=../{folder}/policies");
    println!("cargo::rerun-if-changed=build.rs");
}
