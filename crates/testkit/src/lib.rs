//! Loopback servers for the workspace's tests.
