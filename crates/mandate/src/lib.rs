//! Sign and verify short-lived ES256 mandates.
