//! A limit that the server never stated, learned from which requests it accepts.
//!
//! Time is cut into rounds of a second or more. After a round with many 429s, the rate becomes
//! what the server accepted in it. After a clean round it rises, faster each time. Some servers
//! refuse a share of requests at any speed, so a cut that did not help is taken back.

use std::time::Duration;

use tokio::time::Instant;

const ROUND: Duration = Duration::from_secs(1);
/// A round lasts until it has this many answers, since a share of fewer says little.
const ROUND_ANSWERS: u32 = 10;
/// The shares of 429s above which the rate is cut, and below which it is raised.
const TOO_MANY: f64 = 0.1;
const CLEAN: f64 = 0.02;
/// This many 429s in a row mean that nothing is getting through.
const SHUT: f64 = 8.0;
const SLOWEST: f64 = 1.0 / 30.0;

pub struct LearnedRate {
    /// Requests a second. Without one, requests leave as fast as they come.
    rate: Option<f64>,
    /// The fraction by which the next clean round raises the rate.
    growth: f64,
    /// The share of 429s in the last round, if that led to a cut.
    cut_at: Option<f64>,
    round: Round,
    streak: u32,
    paused_until: Instant,
}

struct Round {
    /// `None` until the first request, so that start-up time is not counted.
    start: Option<Instant>,
    accepted: u32,
    refused: u32,
}

impl LearnedRate {
    pub fn new(now: Instant) -> Self {
        let round = Round { start: None, accepted: 0, refused: 0 };
        Self { rate: None, growth: 1.0, cut_at: None, round, streak: 0, paused_until: now }
    }

    pub fn interval(&self) -> Duration {
        self.rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate))
    }

    pub fn paused_until(&self) -> Instant {
        self.paused_until
    }

    pub fn accepted(&mut self, now: Instant) {
        self.advance(now);
        self.round.accepted += 1;
        self.streak = 0;
    }

    pub fn refused(&mut self, now: Instant, wait: Duration) {
        self.advance(now);
        self.round.refused += 1;
        self.streak += 1;
        let shut = self.rate.map_or(SHUT, |rate| SHUT.max(rate / 2.0));
        if f64::from(self.streak) >= shut && now >= self.paused_until {
            // A whole round, so that there is a rate to go on with afterwards.
            self.paused_until = now + wait.max(ROUND);
        }
    }

    /// Ends the round if it is long enough.
    pub fn advance(&mut self, now: Instant) {
        let Round { accepted, refused, .. } = self.round;
        let elapsed = now - *self.round.start.get_or_insert(now);
        if elapsed >= ROUND && accepted + refused >= ROUND_ANSWERS {
            let share = f64::from(refused) / f64::from(accepted + refused);
            self.adjust(f64::from(accepted) / elapsed.as_secs_f64(), share);
            self.round = Round { start: Some(now), accepted: 0, refused: 0 };
        }
    }

    fn adjust(&mut self, accepted_rate: f64, share: f64) {
        let cut_at = self.cut_at.take();
        if share > TOO_MANY {
            let is_noise = share < 0.5 && cut_at.is_some_and(|before| share > 0.6 * before);
            self.rate = match self.rate {
                Some(rate) if is_noise => Some(rate * 2.0),
                // An outage says nothing about the limit.
                rate if accepted_rate == 0.0 => rate,
                // The first cut follows a burst, and may be far too low, so growth starts fast.
                None => Some(accepted_rate.max(SLOWEST)),
                Some(rate) => {
                    self.growth = 0.04;
                    Some(accepted_rate.min(rate).max(SLOWEST))
                }
            };
            self.cut_at = (!is_noise).then_some(share);
        } else if share < CLEAN {
            // A rate that is far from being used is no evidence that more would be accepted.
            self.rate = self
                .rate
                .map(|rate| (rate * (1.0 + self.growth)).min(rate.max(accepted_rate * 3.0)));
            self.growth = (self.growth * 2.0).min(1.0);
        }
    }
}
