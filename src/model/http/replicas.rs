//! Several servers of one model. A request goes to the one that has its prompt cached, or else to
//! the least busy, and one that has failed is passed over for a while.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Client;
use crate::model::{Failure, Observer, Output, Request, Settings};
use crate::pool::Json;

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_mins(1);

pub struct Replicas {
    all: Vec<Replica>,
    /// Breaks ties, so that an idle fleet is used evenly.
    turn: AtomicUsize,
}

struct Replica {
    client: Client,
    url: String,
    in_flight: AtomicUsize,
    outage: Mutex<Option<Outage>>,
}

#[derive(Clone, Copy)]
struct Outage {
    /// The last failure, or the last request that was sent to see if it is back.
    since: Instant,
    rest: Duration,
}

/// The URLs of the replicas that a pool's calls go to, one for each of its models.
#[derive(Clone, Debug, Default)]
pub struct Home(Arc<Mutex<Vec<String>>>);

struct Busy<'a>(&'a Replica);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Replicas {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let replica = |endpoint| {
            let client = Client::new(endpoint, settings)?;
            Ok(Replica {
                client,
                url: endpoint.public_url(),
                in_flight: 0.into(),
                outage: None.into(),
            })
        };
        let all = settings.endpoints.iter().map(replica).collect::<anyhow::Result<_>>()?;
        Ok(Self { all, turn: 0.into() })
    }

    /// A failure that cost nothing is tried on the others at once, and so uses up no retry.
    pub(in crate::model) async fn send(
        &self,
        request: &Request,
        observer: &impl Observer,
    ) -> Result<(Output, Json), Failure> {
        let (mut untried, mut passing): (Vec<_>, _) = (self.all.iter().collect(), None);
        loop {
            let (Busy(replica), started) =
                &(self.choose(&mut untried, &request.home), Instant::now());
            let result = replica.client.send(request, observer).await;
            match &result {
                Err(Failure::Transient { cause, .. }) => replica.failed(cause, *started),
                Err(Failure::Fatal(reason)) => replica.failed(&reason.message, *started),
                _ => replica.answered(*started),
            }
            match result {
                Err(
                    failure @ (Failure::Transient { maybe_billed: false, .. }
                    | Failure::RateLimited { .. }),
                ) if !untried.is_empty() => {
                    passing = Some(failure);
                }
                Err(Failure::Fatal(_)) if !untried.is_empty() => {}
                // The step ends only if there is no hope in any of them.
                Err(fatal @ Failure::Fatal(_)) => return Err(passing.unwrap_or(fatal)),
                result => return result,
            }
        }
    }

    fn choose<'a>(&self, untried: &mut Vec<&'a Replica>, Home(home): &Home) -> Busy<'a> {
        let mut home = home.lock().expect("no holder panics");
        // Only a pool's first call moves the turn on, or pools of equal size would all start alike.
        let is_new = !self.all.iter().any(|it| home.contains(&it.url));
        let turn = self.turn.fetch_add(is_new.into(), Ordering::Relaxed);
        let rank = |&at: &usize| {
            let Replica { url, in_flight, .. } = untried[at];
            let is_resting = untried[at].outage().is_some_and(|it| it.since.elapsed() < it.rest);
            (
                is_resting,
                !home.contains(url),
                in_flight.load(Ordering::Relaxed),
                (at + turn) % untried.len(),
            )
        };
        let chosen = untried.remove((0..untried.len()).min_by_key(rank).expect("one is untried"));
        if let Some(outage) = &mut *chosen.outage() {
            outage.since = Instant::now();
        }
        home.retain(|url| self.all.iter().all(|it| it.url != *url));
        home.push(chosen.url.clone());
        chosen.in_flight.fetch_add(1, Ordering::Relaxed);
        Busy(chosen)
    }
}

impl Replica {
    /// The requests that were in flight when it went down do not lengthen its rest.
    fn failed(&self, cause: &str, started: Instant) {
        let mut outage = self.outage();
        let rest = match *outage {
            None => {
                tracing::warn!(
                    "passing over the replica `{}` until it answers again: {cause}",
                    self.url
                );
                FIRST_REST
            }
            Some(Outage { since, rest }) if started < since => rest,
            Some(Outage { rest, .. }) => (rest * 2).min(LONGEST_REST),
        };
        *outage = Some(Outage { since: Instant::now(), rest });
    }

    fn answered(&self, started: Instant) {
        if self.outage().take_if(|it| started >= it.since || it.rest > FIRST_REST).is_some() {
            tracing::info!("The replica `{}` is back.", self.url);
        }
    }

    fn outage(&self) -> MutexGuard<'_, Option<Outage>> {
        self.outage.lock().expect("no holder panics")
    }
}
