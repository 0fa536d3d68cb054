//! Order-preserving JSON and its SHA-256 digest, byte-exact with CPython.
