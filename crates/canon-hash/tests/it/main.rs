//! The public API of `canon_hash`.
#![cfg(test)]

mod laws;
mod limits;
mod rust_values;
mod text;
mod typed;
mod vectors;
