//! Ask TypeSafe's Jev typed questions over HTTP.
