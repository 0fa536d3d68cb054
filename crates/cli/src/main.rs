//! The `crux-jev` command.

fn main() {}
