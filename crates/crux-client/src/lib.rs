//! Facts, context and receipts on a Crux daemon.
