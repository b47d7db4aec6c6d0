//! `serve`: best of N, and the verifiers, over HTTP.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;

use super::flags::OnePromptArgs;
use super::signals;
use super::step::Step;
use crate::config::Duty;
use crate::error::Diagnostic;
use crate::halt::Halt;
use crate::model::{Ledger, Provider};
use crate::net;
use crate::pool::Usage;
use crate::select::Selector;
use crate::serve::{self, Guard, Recorder, Service};
use crate::store::{Command, Journal, Run, State};

const KEY_VARIABLE: &str = "BESTOFN_API_KEY";
const MOST_SAMPLES: u32 = 16;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  bestofn serve --model gpt-6-luna -n 4 --port 8000\n\n\
    With BESTOFN_API_KEY set, clients must send it. With --output, the pools are recorded there.")]
pub struct Args {
    /// The address to listen on; any but loopback needs a key
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Its port; 0 takes a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The most samples that a request may ask for [default: 16, or N]
    #[arg(long, value_name = "N")]
    max_n: Option<u32>,
    /// The most requests that may be waiting or under way
    #[arg(long, value_name = "COUNT", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    max_queue: u32,
    /// The largest body of a request
    #[arg(long, value_name = "MB", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    max_body_mb: u16,
    #[command(flatten)]
    flags: OnePromptArgs,
}

pub fn run(args: &Args, provider: Option<Provider>) -> Result<()> {
    let (mut experiment, selector) = args.flags.experiment(provider)?;
    let has_model = experiment.generation.model.is_some()
        || experiment.generation.provider.is_some()
        || experiment.generation.base_url.is_some();
    if !has_model {
        experiment.selection.by = Some(vec![Selector::First]);
        tracing::info!("No model is given, so only `/v1/verify` is served.");
    }
    let step = Step::new(
        Command::Serve,
        experiment,
        if has_model { Duty::Generate } else { Duty::Verify },
    )?;
    let (budget, guard, runtime) = (step.require_means()?, args.guard(), Runtime::new()?);
    let Step { experiment, stages, record, .. } = step;
    stages.require_scorers()?;
    let listener = runtime.block_on(async { listen(args.address(&guard)?) })?;
    for caller in stages.callers() {
        runtime.block_on(caller.connect())?;
    }
    let run = args
        .flags
        .step
        .output
        .path
        .as_deref()
        .map(|path| Run::open(path, args.flags.step.existing()))
        .transpose()?;
    let recorder = run.map(|run| Recorder::begin(run, record)).transpose()?;
    let (journal, earlier) = match &recorder {
        Some(Recorder { run, step, .. }) => {
            (Arc::clone(run.journal()), run.manifest().steps[*step as usize].usage)
        }
        None => (Arc::new(Journal::in_memory()?), Usage::default()),
    };
    let n = experiment.generation.n.unwrap_or(1);
    let settings = stages.callers().next().map(|it| it.settings());
    let ledger = Ledger::new(journal, Halt::default(), budget, earlier, settings);
    let service = Arc::new(Service {
        ledger,
        stages,
        selector,
        most_samples: args.max_n.unwrap_or(MOST_SAMPLES).max(n),
        record: recorder.as_ref().map(|it| (it.step, Arc::clone(&it.next))),
        thoughts: serve::Thoughts::default(),
        closing: CancellationToken::new(),
        working: RwLock::new(()),
    });
    let (halt, ended) = (Halt::default(), CancellationToken::new());
    signals::only_stop(&runtime, halt.clone())?;
    let recording =
        recorder.map(|it| runtime.spawn(it.keep(experiment.checkpoint_every(), ended.clone())));
    let served = runtime.block_on(serve_until(halt, listener, &service, guard));
    ended.cancel();
    if let Some(recording) = recording {
        runtime.block_on(recording)??.finish(State::Done)?;
    }
    served
}

/// After a signal, the requests under way get a moment to finish, and are then cancelled.
async fn serve_until(
    halt: Halt,
    listener: TcpListener,
    service: &Arc<Service>,
    guard: Guard,
) -> Result<()> {
    tracing::info!("Listening on http://{}/v1", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let stopped = async |halt: Halt, then: Duration| {
        halt.unless_stopped(std::future::pending::<()>()).await;
        tokio::time::sleep(then).await;
    };
    let server = axum::serve(listener, serve::router(Arc::clone(service), guard))
        .with_graceful_shutdown(stopped(halt.clone(), Duration::ZERO));
    tokio::select! {
        ended = server => ended?,
        () = stopped(halt, signals::GRACE) => {}
    }
    service.closing.cancel();
    drop(service.working.write().await);
    service.stages.close().await;
    Ok(())
}

/// The standard backlog of 128 would drop some of a burst of connections.
fn listen(address: SocketAddr) -> Result<TcpListener, Diagnostic> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().map_err(|error| {
        Diagnostic::failed(format!("cannot listen on {address}: {error}"))
            .hint("choose another `--port`")
    })
}

impl Args {
    fn guard(&self) -> Guard {
        Guard {
            key: net::variable(KEY_VARIABLE),
            most_bytes: usize::from(self.max_body_mb) << 20,
            queue: Semaphore::new(self.max_queue as usize),
        }
    }

    fn address(&self, guard: &Guard) -> Result<SocketAddr, Diagnostic> {
        let found = (self.host.trim_matches(['[', ']']), self.port)
            .to_socket_addrs()
            .ok()
            .and_then(|mut all| all.next());
        let address = found
            .ok_or_else(|| Diagnostic::bad_input(format!("`{}` is not an address", self.host)))?;
        if !address.ip().is_loopback() && guard.key.is_none() {
            let error = Diagnostic::bad_input(format!(
                "listening on {} needs a key, or anyone could spend your money",
                address.ip()
            ));
            return Err(error
                .hint(format!("set `{KEY_VARIABLE}`, and have clients send it as their API key")));
        }
        Ok(address)
    }
}
