//! The requests that wait to be submitted, cut into batches at the vendor's limits.

use std::collections::HashSet;

use crate::error::Diagnostic;
use crate::model::http::Client;
use crate::model::wire::Body;
use crate::pool::Json;
use crate::store::BatchItem;

/// Room for what surrounds the entries.
const ENVELOPE_BYTES: usize = 1024;

/// A kill loses it, which costs nothing.
#[derive(Default)]
pub struct Outbox {
    parcels: Vec<Parcel>,
    /// The requests that are here or in an open batch.
    pub outstanding: usize,
    /// How many may be, once the vendor's queue has proved too short.
    pub room: Option<usize>,
    /// Why a pool's requests were turned away.
    pub shortfall: Option<Diagnostic>,
    /// The failures that this process has reported. Every replay meets them again.
    pub reported: HashSet<i64>,
}

/// A batch that is not submitted yet.
pub struct Parcel {
    pub token: String,
    pub items: Vec<BatchItem>,
    pub entries: Vec<String>,
    /// Those of its first request.
    pub parameters: Body,
    bytes: usize,
    is_full: bool,
}

impl Outbox {
    /// `limits` are the most requests in a batch, and the most bytes.
    pub fn push(
        &mut self,
        client: &Client,
        limits: (usize, usize),
        item: BatchItem,
        (parameters, body): (Body, Json),
    ) {
        self.outstanding += 1;
        let entry = |parcel: &Parcel| {
            client.batch_entry(&format!("{}-{}", parcel.token, parcel.items.len()), &body)
        };
        let fits =
            |it: &&mut Parcel| !it.is_full && client.can_share_batch(&it.parameters, &parameters);
        if let Some(parcel) = self.parcels.iter_mut().find(fits) {
            let entry = entry(parcel);
            if parcel.bytes + entry.len() < limits.1 {
                return parcel.add(item, entry, limits.0);
            }
            parcel.is_full = true;
        }
        let token = format!("{:016x}", fastrand::u64(..));
        let mut parcel = Parcel {
            token,
            items: Vec::new(),
            entries: Vec::new(),
            parameters,
            bytes: ENVELOPE_BYTES,
            is_full: false,
        };
        parcel.add(item, entry(&parcel), limits.0);
        self.parcels.push(parcel);
    }

    /// The room halves when the vendor's queue turns a batch away, and grows again as others end.
    pub fn ended(&mut self, requests: usize, was_crowded: bool) {
        self.room = if was_crowded {
            Some((self.outstanding / 2).max(1))
        } else {
            self.room.map(|room| room + requests.div_ceil(4))
        };
        self.outstanding = self.outstanding.saturating_sub(requests);
    }

    /// The oldest that is full, or at the end of a round, the oldest of all.
    pub fn take(&mut self, is_round_over: bool) -> Option<Parcel> {
        let at = self.parcels.iter().position(|it| it.is_full || is_round_over)?;
        Some(self.parcels.remove(at))
    }
}

impl Parcel {
    fn add(&mut self, item: BatchItem, entry: String, most: usize) {
        self.bytes += entry.len() + 1;
        self.items.push(item);
        self.entries.push(entry);
        self.is_full = self.items.len() >= most;
    }
}

/// The position that a request's id gives it in the batch with this token.
pub fn position(id: &str, token: &str) -> Option<u32> {
    id.strip_prefix(token)?.strip_prefix('-')?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Endpoint, Provider, Settings};
    use crate::pool::{ProblemKey, Usd};
    use crate::store::CallKey;

    fn sizes(limits: (usize, usize), bodies: &[usize]) -> Vec<usize> {
        let endpoint = Endpoint::at(Provider::Claude, Some("http://localhost"), None).unwrap();
        let client = Client::new(
            &endpoint,
            &Settings::plain(Provider::Claude, "m".into(), std::time::Duration::ZERO),
        )
        .unwrap();
        let mut outbox = Outbox::default();
        for &bytes in bodies {
            let key =
                CallKey { stage: String::new(), candidate: 0, turn: 0, request: String::new() };
            let item = BatchItem {
                problem: ProblemKey::default(),
                key,
                parameters: String::new(),
                worst: Usd::ZERO,
                failures: 0,
            };
            outbox.push(&client, limits, item, (Body::new(), Json::of(&"x".repeat(bytes))));
        }
        std::iter::from_fn(|| outbox.take(true)).map(|it| it.items.len()).collect()
    }

    #[test]
    fn a_batch_ends_at_either_limit() {
        assert_eq!(sizes((3, 1 << 20), &[1; 7]), [3, 3, 1]);
        assert_eq!(sizes((9, 10_000), &[4000, 4000, 4000, 20_000, 1]), [2, 1, 1, 1]);
    }
}
