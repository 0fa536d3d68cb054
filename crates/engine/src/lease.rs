//! How a busy process avoids looking up a token and its keys for every action, and still honours
//! every revocation and rotation that has been acknowledged.

use std::thread;
use std::time::{Duration, Instant};

const TERM: Duration = Duration::from_millis(50);

/// Leave to reuse what a lookup finds, for 50 ms. [`Engine::revoke_tokens`] and
/// [`Engine::rotate_keys`] wait that long before they return, so no lease outlasts them. Clocks need
/// not agree between machines.
///
/// [`Engine::revoke_tokens`]: crate::Engine::revoke_tokens
/// [`Engine::rotate_keys`]: crate::Engine::rotate_keys
#[derive(Debug, Clone)]
pub struct Lease<T> {
    ends: Instant,
    found: T,
}

impl<T> Lease<T> {
    /// Runs `look_up`. The term counts from before it begins.
    ///
    /// # Errors
    /// Those of `look_up`.
    pub fn take<E>(look_up: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        let ends = Instant::now() + TERM;
        look_up().map(|found| Self { ends, found })
    }

    /// Whether it holds for a request that arrived at this time.
    pub fn covers(&self, arrival: Instant) -> bool {
        arrival < self.ends
    }

    /// What the lookup found.
    pub fn found(&self) -> &T {
        &self.found
    }
}

/// Returns once every lease that was taken before the call has ended, in any process.
pub(crate) fn outlast() {
    thread::sleep(TERM);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_ends_with_a_change_that_was_made_during_its_lookup() {
        let arrival = Instant::now();
        let lease = Lease::take(|| {
            outlast();
            Ok::<_, ()>(Instant::now())
        });
        let lease = lease.unwrap();
        assert!(lease.covers(arrival));
        assert!(!lease.covers(*lease.found()));
    }
}
