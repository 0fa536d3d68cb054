//! Govern, decide, verify and replay: the one path behind every crux-jev front end.
