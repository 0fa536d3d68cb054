//! A pure policy evaluator for the actions of AI agents.
