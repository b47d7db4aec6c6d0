//! One call, from its place in line to a reply in the journal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::budget::Hold;
use super::{Caller, Lost, Purchases};
use crate::model::{Failure, Observer, Output, Quota, Reply, Request, likely_tokens};
use crate::pool::{Json, Usage, Usd};
use crate::store::CallKey;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A call that has been rate limited for this long is left for a later run.
const PATIENCE: Duration = Duration::from_hours(1);

pub struct Call<'a> {
    pub caller: &'a Caller,
    pub purchases: &'a Purchases,
    pub request: Request,
    /// The most that one attempt can cost, where that is known.
    pub worst: Option<Usd>,
    pub cache_is_warm: &'a CancellationToken,
}

/// The right to make an attempt. The slot is kept until the reply is on disk, so a kill loses no
/// more replies than there are slots.
struct Seat<'a> {
    _slot: SemaphorePermit<'a>,
    funds: Option<Hold<'a>>,
}

impl<'a> Call<'a> {
    /// `turn` is this call's share of its pool's place in line.
    pub async fn run(self, key: CallKey, turn: impl Sized, leads: bool) -> Result<Reply, Lost> {
        let mut seat = self.unless_stopped(self.seat()).await?;
        drop(turn);
        if !leads {
            self.unless_stopped(self.cache_is_warm.cancelled()).await?;
        }
        let (ledger, started) = (&self.purchases.ledger, Instant::now());
        let (mut failures, mut refusals) = (0, 0);
        loop {
            // Boxed, so that the many calls that only wait do not each carry room for a request.
            let failure = match Box::pin(self.attempt(&key, &mut seat)).await? {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            tracing::debug!(
                "problem {}, candidate {}: {failure:?}",
                self.purchases.problem,
                key.candidate
            );
            let maybe_billed = matches!(
                failure,
                Failure::Transient { maybe_billed: true, .. }
                    | Failure::Rejected { maybe_billed: true, .. }
            );
            self.settle_failure(&mut seat, maybe_billed).await?;
            match failure {
                Failure::Adjusted => continue,
                Failure::RateLimited { after } => {
                    refusals += 1;
                    let wait = delay(after, refusals);
                    if started.elapsed() + wait > PATIENCE {
                        return Err(self.give_up("HTTP 429: rate limited for over an hour".into()));
                    }
                    self.caller.pacer.refused(wait);
                    let _waiting = ledger.traffic.waiting.enter();
                    self.unless_stopped(sleep(wait)).await?;
                }
                Failure::Transient { cause, after, .. } => {
                    failures += 1;
                    if failures > self.caller.settings.limits.retries || after > Some(PATIENCE) {
                        return Err(self.give_up(cause));
                    }
                    ledger.traffic.retries.add(1);
                    self.cache_is_warm.cancel();
                    self.unless_stopped(sleep(delay(after, failures))).await?;
                }
                Failure::Prompt(cause) => return Err(self.purchases.fail(cause, false)),
                Failure::Rejected { cause, .. } => return Err(self.purchases.fail(cause, true)),
                Failure::Fatal(reason) => {
                    ledger.halt.stop(reason);
                    return Err(Lost::Unsent);
                }
            }
            if ledger.budget.is_some() && seat.funds.is_none() {
                // Other calls hold funds while they wait for a slot, so give the slot up first.
                drop(seat);
                seat = self.unless_stopped(self.seat()).await?;
            }
        }
    }

    async fn seat(&self) -> Seat<'a> {
        let funds = match (&self.purchases.ledger.budget, self.worst) {
            (Some(budget), Some(worst)) => {
                Some(budget.hold(worst, &self.purchases.ledger.halt).await)
            }
            _ => None,
        };
        Seat {
            _slot: self.caller.slots.acquire().await.expect("the slots are never closed"),
            funds,
        }
    }

    async fn attempt(
        &self,
        key: &CallKey,
        seat: &mut Seat<'a>,
    ) -> Result<Result<Reply, Failure>, Lost> {
        let (Caller { pacer, settings, .. }, ledger) = (self.caller, &self.purchases.ledger);
        let backend = match self.caller.backend().await {
            Ok(backend) => backend,
            Err(reason) => return Ok(Err(Failure::Fatal(reason))),
        };
        let tokens = likely_tokens(&self.request.messages)
            + u64::from(settings.sampling.max_tokens.unwrap_or(0));
        let ticket = self.unless_stopped(pacer.admit(tokens, &ledger.traffic.waiting)).await?;
        if let Some(funds) = &seat.funds {
            // On disk before the request leaves: after a kill, it counts as spent.
            self.charge(Usd::ZERO, funds.amount()).await?;
            if ledger.halt.reason().is_some() {
                self.settle_failure(seat, false).await?;
                return Err(Lost::Unsent);
            }
        }
        let watcher = Watcher {
            call: self,
            tokens,
            answered: AtomicBool::new(false),
            began: AtomicBool::new(false),
        };
        let (started, in_flight) = (Instant::now(), ledger.traffic.in_flight.enter());
        let result = ledger.halt.unless_abandoned(backend.send(&self.request, &watcher)).await;
        drop((in_flight, watcher));
        match result {
            Some(Ok((output, parameters))) => {
                ticket.used(
                    output.bill.map(|bill| bill.tokens.input.saturating_add(bill.tokens.output)),
                );
                self.keep(key.clone(), output, parameters, started.elapsed(), seat).await.map(Ok)
            }
            Some(Err(failure)) => {
                ticket.used(Some(0));
                Ok(Err(failure))
            }
            None => self.settle_failure(seat, true).await.and(Err(Lost::Unsent)),
        }
    }

    async fn keep(
        &self,
        key: CallKey,
        output: Output,
        request: Json,
        latency: Duration,
        seat: &mut Seat<'a>,
    ) -> Result<Reply, Lost> {
        let released = seat.funds.as_ref().map_or(Usd::ZERO, Hold::amount);
        let reply = Reply::new(output, request, latency, &self.caller.settings);
        self.purchases.keep(key, &reply, self.worst.unwrap_or_default(), released).await?;
        if let Some(funds) = seat.funds.take() {
            funds.spend(reply.cost);
        }
        Ok(reply)
    }

    /// Keeps the worst case as a charge if the attempt may have been billed. Otherwise the funds
    /// stay with the seat for the next attempt.
    async fn settle_failure(&self, seat: &mut Seat<'a>, maybe_billed: bool) -> Result<(), Lost> {
        match (seat.funds.take_if(|_| maybe_billed), &seat.funds, self.worst) {
            (Some(funds), ..) => funds.spend(None),
            (_, Some(funds), _) => self.charge(funds.amount(), Usd::ZERO).await?,
            (_, _, Some(worst)) if maybe_billed => self.charge(Usd::ZERO, worst).await?,
            _ => {}
        }
        Ok(())
    }

    async fn charge(&self, released: Usd, unconfirmed_usd: Usd) -> Result<(), Lost> {
        let (ledger, used) =
            (&self.purchases.ledger, Usage { unconfirmed_usd, ..Usage::default() });
        ledger.journaled(ledger.journal.charge(released, used).await)
    }

    fn give_up(&self, cause: String) -> Lost {
        self.purchases.give_up(cause, self.caller.settings.limits.concurrency)
    }

    async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Result<T, Lost> {
        self.purchases.ledger.halt.unless_stopped(wait).await.ok_or(Lost::Unsent)
    }
}

impl Drop for Call<'_> {
    /// However the first call ends, the others of its pool must not go on waiting for it.
    fn drop(&mut self) {
        self.cache_is_warm.cancel();
    }
}

/// Passes what the provider sees on to the pacer and to the calls that wait for the cache.
struct Watcher<'a> {
    call: &'a Call<'a>,
    tokens: u64,
    answered: AtomicBool,
    began: AtomicBool,
}

impl Observer for Watcher<'_> {
    fn answered(&self, quotas: [Option<Quota>; 2], rate_limited: bool) {
        // One attempt may be answered by several replicas.
        if !self.answered.swap(true, Ordering::Relaxed) {
            self.call.caller.pacer.answered(self.tokens, quotas, !rate_limited);
        }
    }

    fn began(&self) {
        if !self.began.swap(true, Ordering::Relaxed) {
            self.call.cache_is_warm.cancel();
        }
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        if !*self.answered.get_mut() {
            self.call.caller.pacer.answered(self.tokens, [None; 2], false);
        }
    }
}

/// The server's wait, or else a doubling one. Jitter keeps callers from returning in step.
pub fn delay(after: Option<Duration>, failures: u32) -> Duration {
    let jitter = fastrand::f64() / 4.0;
    match after.filter(|after| !after.is_zero()) {
        Some(after) => after + after.min(LONGEST_BACKOFF).mul_f64(jitter),
        // Told to come back at once, and refused again: a tight loop would help nobody.
        None if after.is_some() => {
            Duration::from_millis(10 * u64::from(failures - 1)).min(FIRST_BACKOFF)
        }
        None => (FIRST_BACKOFF * (1 << (failures - 1).min(8)))
            .min(LONGEST_BACKOFF)
            .mul_f64(1.0 - jitter),
    }
}
