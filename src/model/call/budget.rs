//! A hard cap on what a step spends. Each request holds its worst case until its cost is known.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

use crate::error::{Diagnostic, Exit};
use crate::halt::Halt;
use crate::pool::Usd;

pub struct Budget {
    cap: Usd,
    funds: Mutex<Funds>,
    released: Notify,
}

struct Funds {
    /// Includes the worst case of requests that never reported their usage.
    spent: Usd,
    held: Usd,
    /// The total and the number of known costs.
    seen: (Usd, u64),
}

/// Funds set aside for one request. Dropping it releases them.
pub struct Hold<'a> {
    budget: &'a Budget,
    amount: Usd,
}

impl Budget {
    /// `typical` is what a call has cost so far.
    pub fn new(cap: Usd, spent: Usd, typical: Option<Usd>) -> Self {
        let seen = typical.map_or((Usd::ZERO, 0), |typical| (typical, 1));
        Self {
            cap,
            funds: Mutex::new(Funds { spent, held: Usd::ZERO, seen }),
            released: Notify::new(),
        }
    }

    /// Waits until a whole pool is affordable, so that money does not go into pools that stay
    /// incomplete. Worst cases are far above real costs, so once nothing else is in flight it is
    /// enough that the pool is likely to fit; its calls then go as funds allow.
    pub async fn room_for(&self, calls: u64, worst: Usd, halt: &Halt) {
        let needed = |funds: &Funds| match funds.held {
            Usd::ZERO => {
                funds.seen.0.per(funds.seen.1).unwrap_or_default().min(worst).times(calls - 1)
                    + worst
            }
            _ => worst.times(calls),
        };
        self.wait_for(needed, Usd::ZERO, halt).await;
    }

    pub async fn hold(&self, amount: Usd, halt: &Halt) -> Hold<'_> {
        self.wait_for(|_| amount, amount, halt).await;
        Hold { budget: self, amount }
    }

    /// Counts requests in a batch as spent, or says why they do not fit. No wait would help them.
    pub fn reserve(&self, amount: Usd) -> Result<(), Diagnostic> {
        let mut funds = self.funds();
        if funds.spent + funds.held + amount > self.cap {
            return Err(self.exhausted(funds.spent, amount));
        }
        funds.spent = funds.spent + amount;
        Ok(())
    }

    pub fn settle(&self, reserved: Usd, cost: Usd) {
        let mut funds = self.funds();
        funds.spent = funds.spent + cost - reserved;
        self.released.notify_waiters();
    }

    /// Takes `amount` once `needed` is free. If it never can be, stops the step and never returns.
    async fn wait_for(&self, needed: impl Fn(&Funds) -> Usd, amount: Usd, halt: &Halt) {
        loop {
            let released = self.released.notified();
            {
                let mut funds = self.funds();
                let needed = needed(&funds);
                if funds.spent + funds.held + needed <= self.cap {
                    funds.held = funds.held + amount;
                    return;
                } else if funds.held == Usd::ZERO {
                    halt.stop(self.exhausted(funds.spent, needed));
                }
            }
            released.await;
        }
    }

    fn exhausted(&self, spent: Usd, needed: Usd) -> Diagnostic {
        let cap = self.cap;
        let message = format!(
            "the budget of {cap} is reached: {spent} is spent or may be, and going on could take {needed} more"
        );
        Diagnostic::new(Exit::Incomplete, message)
            .hint("raise `--budget-usd` and run the same command again; it caps the total over all resumes, and shards have equal shares of it")
    }

    fn funds(&self) -> MutexGuard<'_, Funds> {
        self.funds.lock().expect("no holder panics")
    }
}

impl Hold<'_> {
    pub fn amount(&self) -> Usd {
        self.amount
    }

    /// Spends the real cost, or the whole hold if that is unknown.
    pub fn spend(self, cost: Option<Usd>) {
        let mut funds = self.budget.funds();
        funds.spent = funds.spent + cost.unwrap_or(self.amount);
        if let Some(cost) = cost {
            funds.seen = (funds.seen.0 + cost, funds.seen.1 + 1);
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut funds = self.budget.funds();
        funds.held = funds.held - self.amount;
        self.budget.released.notify_waiters();
    }
}
