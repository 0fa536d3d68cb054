use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use diagnostic::Error;
use engine::Engine;
use engine::notify::{Notifier, Webhook};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use crate::dashboard::Site;
use crate::gateway::Gateway;
use crate::oidc::Provider;
use crate::policy::Watcher;
use crate::state::State;
use crate::{Config, McpUpstream, connection, log};

/// Room for the deepest document and the deepest condition.
pub(crate) const STACK_BYTES: usize = 8 << 20;
/// Connections past the limit are told so, up to this many at once. Later ones wait to be accepted.
const REFUSALS: usize = 128;
const BACKLOG: u32 = 1024;
/// How long a stop waits for work whose caller has gone.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// A bound socket, ready to [`run`](Server::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    site: Site,
    mcp: BTreeMap<String, McpUpstream>,
    state: State,
    gateway: Arc<Gateway>,
    watcher: Watcher,
    notify: Option<Webhook>,
    runtime: Runtime,
}

/// Stops a [`Server`] from any thread.
#[derive(Debug, Clone)]
pub struct Stopper(pub(crate) watch::Sender<bool>);

impl Stopper {
    /// Refuses new connections. [`Server::run`] returns once the requests under way are answered.
    pub fn stop(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn stopped(&self) {
        self.0.subscribe().wait_for(|stop| *stop).await.ok();
    }
}

impl Server {
    /// Loads the policy and binds the address.
    ///
    /// # Errors
    /// The policy is invalid, a named one is missing, or the address cannot be used.
    pub fn bind(engine: Engine, config: Config) -> Result<Self, Error> {
        let provider = config.oidc.clone().map(Provider::new).transpose()?;
        let watcher = Watcher::start(&engine, &config)?;
        let status = watcher.current();
        let engine = engine.with_served_policy(move || Arc::clone(&status.borrow().policy));
        // One thread moves bytes; parsing, judging and signing all happen on others.
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .build()
            .map_err(|error| Error::unavailable("cannot_start", error))?;
        let (listener, address) = runtime.block_on(listen(&config.listen)).map_err(|error| {
            let message = format!("cannot listen on {}: {error}", config.listen);
            Error::invalid("cannot_listen", message)
                .with_fix("name a free host and port, such as --listen 127.0.0.1:9621")
        })?;
        let site = Site::new(config.public_url, address.port(), provider);
        let state = State::new(engine, watcher.current(), config.limits)?;
        Ok(Self {
            listener,
            address,
            mcp: config.mcp,
            gateway: Gateway::new(state.clone(), config.gateway, &site.party.origin)?,
            site,
            state,
            watcher,
            notify: config.notify,
            runtime,
        })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where to open the dashboard.
    pub fn dashboard_url(&self) -> &str {
        &self.site.party.origin
    }

    /// A handle that stops it.
    pub fn stopper(&self) -> Stopper {
        self.state.stopper.clone()
    }

    /// Makes SIGTERM and Ctrl-C stop it, in place of ending the process.
    ///
    /// # Errors
    /// The handlers cannot be installed.
    pub fn stop_on_signals(&self) -> Result<(), Error> {
        let _entered = self.runtime.enter();
        #[cfg(unix)]
        let signals = {
            use tokio::signal::unix::{SignalKind, signal};
            [SignalKind::terminate(), SignalKind::interrupt()].map(signal)
        };
        #[cfg(windows)]
        let signals = [tokio::signal::windows::ctrl_c()];
        for signal in signals {
            let mut signal = signal.map_err(|error| Error::unavailable("cannot_start", error))?;
            let stopper = self.stopper();
            tokio::spawn(async move {
                signal.recv().await;
                stopper.stop();
            });
        }
        Ok(())
    }

    /// Serves until it is stopped and has drained.
    pub fn run(self) {
        let state = self.state;
        self.runtime.spawn(self.watcher.watch());
        if let Some(webhook) = self.notify {
            let notifier = Notifier::new(webhook, &self.site.party.origin);
            self.runtime
                .spawn(crate::notify::run(notifier, state.clone()));
        }
        let router = crate::router(&state, self.site, self.mcp).merge(self.gateway.router());
        self.runtime.block_on(async {
            let mut open = JoinSet::new();
            tokio::select! {
                () = accept(self.listener, &state, router, &mut open) => {}
                () = state.stopper.stopped() => {}
            }
            let all_closed = async {
                while open.join_next().await.is_some() {}
                self.gateway.drained().await;
            };
            if tokio::time::timeout(state.limits.drain, all_closed)
                .await
                .is_err()
            {
                log::line("stopped with requests unanswered");
            }
        });
        self.runtime.shutdown_timeout(LAST_WAIT);
    }
}

async fn listen(address: &str) -> std::io::Result<(TcpListener, SocketAddr)> {
    let address = tokio::net::lookup_host(address).await?.next();
    let address = address.ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}

async fn accept(listener: TcpListener, state: &State, router: Router, open: &mut JoinSet<()>) {
    let sockets = Arc::new(Semaphore::new(state.limits.connections + REFUSALS));
    while let Ok(socket) = Arc::clone(&sockets).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely: closing connections will free some.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        while open.try_join_next().is_some() {}
        let (state, router) = (state.clone(), router.clone());
        open.spawn(async move {
            connection::serve(stream, router, &state).await;
            drop(socket);
        });
    }
}
