//! The kernel through its public API.
#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod behaviors;
mod budgets;
mod coding_agent;
mod conditions;
mod dry_runs;
mod evaluator;
mod laws;
mod loading;
mod masks;
mod obligations;
mod observations;
mod origins;
mod placeholders;
mod precedence;
mod recorded;
mod redaction;
mod schema;
mod shipped;
mod support;
mod tool_shapes;
