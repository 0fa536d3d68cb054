//! Sign and verify Crux-compatible receipts offline.
