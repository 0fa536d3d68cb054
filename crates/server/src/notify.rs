//! Runs the notifier beside the requests, on none of their threads.

use std::time::Duration;

use engine::notify::Notifier;

use crate::log;
use crate::state::State;

/// The ledger is polled because a request may be opened by the command line or another server.
const POLL: Duration = Duration::from_secs(1);

pub(crate) async fn run(mut notifier: Notifier, state: State) {
    loop {
        let state = state.clone();
        let round = tokio::task::spawn_blocking(move || {
            if let Err(error) = notifier.deliver_due(&state.engine) {
                log::error(&error);
            }
            notifier
        });
        let Ok(kept) = round.await else {
            return log::line("nobody will be notified until the server is restarted");
        };
        notifier = kept;
        tokio::time::sleep(POLL).await;
    }
}
