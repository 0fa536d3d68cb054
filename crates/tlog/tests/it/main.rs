//! Tests of the public API.
#![cfg(test)]

mod checkpoint;
mod tree;
mod vectors;
