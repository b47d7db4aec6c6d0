//! Making candidates: which ones a pool needs, their prompt, and the row that each reply becomes.

mod candidate;
mod order;
mod prompt;

pub use candidate::import;
pub use order::{Order, Replace};
pub use prompt::{DEFAULT_TEMPLATE, Example, Prompter, is_default_template};

use crate::model::{Batch, Caller, Lost, Purchases};
use crate::pool::{Candidate, Json, Pool};
use order::Slot;

const STAGE: &str = "sample";

pub struct Sampler {
    pub caller: Caller,
    pub prompter: Prompter,
    pub order: Order,
}

impl Sampler {
    /// Buys what the pool lacks. A call that the step never sent leaves no row.
    pub async fn fill(
        &self,
        pool: &mut Pool,
        step: u32,
        purchases: &Purchases,
    ) -> anyhow::Result<()> {
        let mut slots = self.order.slots(pool, step);
        if let Order::Fill { n } = self.order {
            // Where N is raised, a pool stays as complete as it was until it gets more.
            pool.facts.n = pool.facts.n.filter(|_| !slots.is_empty()).min(Some(n)).or(Some(n));
            // Replies that were paid for under a larger N.
            for idx in purchases.waiting(STAGE) {
                if pool.get(idx).is_none() && slots.iter().all(|slot| slot.idx != idx) {
                    slots.push(Slot::sample(idx));
                }
            }
        }
        if slots.is_empty() {
            return Ok(());
        }
        let form = pool.form();
        let messages = self
            .prompter
            .render(&pool.problem.question, form, pool.problem.task().as_ref())?
            .into();
        let candidates: Vec<u32> = slots.iter().map(|slot| slot.idx).collect();
        let prompt = Json::of(&messages);
        let batch = Batch { stage: STAGE, messages: &messages, candidates: &candidates };
        for (slot, reply) in slots.into_iter().zip(self.caller.call(batch, purchases).await) {
            let settings = self.caller.settings();
            let blank = Candidate {
                replaces: slot.replaces,
                provider: Some(settings.provider.to_string()),
                model: Some(settings.model.clone()),
                ..Candidate::new(slot.idx, slot.origin, step)
            };
            pool.put(match reply {
                Ok(reply) => candidate::answered(blank, &prompt, reply),
                Err(Lost::Failed(cause)) => candidate::failed(blank, &prompt, cause),
                Err(Lost::Unsent) => continue,
            });
            pool.facts.form = Some(form);
            if let Order::Fill { n } = self.order {
                pool.facts.n = Some(n);
            }
        }
        Ok(())
    }
}
