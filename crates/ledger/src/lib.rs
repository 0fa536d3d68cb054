//! The durable store: facts, signed records and their Merkle log.
