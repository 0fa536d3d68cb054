//! RFC 6962 Merkle proofs and C2SP checkpoints.
