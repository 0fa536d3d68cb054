//! The client against a real loopback server.
#![cfg(test)]

mod answers;
mod transport;
