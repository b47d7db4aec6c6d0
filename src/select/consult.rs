//! Running the selectors that call a model, and keeping what they decide.

use std::collections::HashSet;
use std::sync::Arc;

use super::hearing::{Decision, Hearing};
use super::{Selector, pairwise, rules, synthesize, usc};
use crate::answer::math;
use crate::model::{Caller, Lost, Output, Purchases, Reply};
use crate::pool::{Brief, Candidate, Draft, Json, Origin, Outcome, Pool, Selection, Tool};
use crate::{digest, sample};

/// How many of the best `hybrid` compares.
const FINALISTS: usize = 3;

pub struct Consultant {
    pub caller: Arc<Caller>,
    /// A digest of the model's settings.
    pub settings: String,
}

impl Consultant {
    /// Does nothing if the selector has decided on these same candidates. Returns whether it added one.
    pub async fn run(
        &self,
        selector: &Selector,
        pool: &mut Pool,
        step: u32,
        purchases: &Purchases,
    ) -> bool {
        let (name, live) = (selector.to_string(), pool.live());
        let candidates: Vec<_> = live.iter().map(|row| row.idx).collect();
        let drafts: Vec<_> = match selector {
            Selector::Hybrid(_) => {
                let mut best = rules::ranking(&selector.ballots(&live));
                best.truncate(FINALISTS);
                best.into_iter().map(|at| Draft::of(live[at])).collect()
            }
            _ => live.iter().filter(|row| row.is_eligible()).map(|row| Draft::of(row)).collect(),
        };
        let about = Some(digest::hex(&(
            &self.settings,
            drafts.iter().map(|it| it.idx).collect::<Vec<_>>(),
        )));
        if pool.is_short() || !selector.has_scores(&live) {
            return false;
        }
        let (brief, stage) = (Brief::of(&pool.problem), selector.stage());
        let stored = pool.facts.selectors.get(&name);
        if let Some(stored) =
            stored.filter(|it| it.about == about && it.outcome != Outcome::Error).cloned()
        {
            pool.facts.selectors.insert(name, Selection { candidates, ..stored });
            return false;
        }
        let hearing = Hearing { caller: &self.caller, stage: &stage, brief: &brief, purchases };
        let decided = decide(selector, &hearing, &live, &drafts).await;
        if decided.as_ref().is_err_and(Lost::may_pass) {
            purchases.keep_waiting(&[&stage], None);
        }
        let (decision, has_failed) = match decided.as_ref().map_err(Lost::cause) {
            Ok(_) => (decided.unwrap_or_default(), false),
            Err(Some(cause)) => (Decision::abstained(cause), true),
            Err(None) => return false,
        };
        let Decision { choice, details, synthesis } = decision;
        let added = synthesis.map(|made| self.add(pool, step, &drafts[0], made));
        let mut selection =
            Selection { about, details, ..Selection::new(added.or(choice), candidates) };
        selection.cost_usd = purchases
            .spent(|it| it == stage)
            .remove(&stage)
            .and_then(|it| it.cost_usd)
            .map(Into::into);
        if has_failed {
            selection.outcome = Outcome::Error;
        }
        pool.facts.selectors.insert(name, selection);
        added.is_some()
    }

    /// It takes the place of any earlier synthesis.
    fn add(
        &self,
        pool: &mut Pool,
        step: u32,
        source: &Draft,
        (mut reply, answer): (Reply, String),
    ) -> u32 {
        let idx = pool.next_idx();
        let blank = Candidate {
            replaces: pool
                .candidates
                .iter()
                .rfind(|row| row.origin == Origin::Synthesis)
                .map(|row| row.idx),
            // It stands as a reply to that candidate's prompt, hint and all.
            strategy: pool.get(source.idx).and_then(|row| row.strategy.clone()),
            ..Candidate::new(idx, Origin::Synthesis, step)
        };
        reply.output = Output { text: answer, bill: reply.output.bill, ..Output::default() };
        if let Some(row) = sample::standing_in(
            sample::blank(&self.caller, blank),
            &Json::of(&source.prompt),
            Ok(reply),
        ) {
            pool.put(row);
        }
        idx
    }
}

async fn decide(
    selector: &Selector,
    hearing: &Hearing<'_>,
    live: &[&Candidate],
    drafts: &[Draft],
) -> Result<Decision, Lost> {
    let mut texts = HashSet::new();
    let distinct: Vec<_> = drafts.iter().filter(|draft| texts.insert(&draft.response)).collect();
    let (all, vote): (Vec<_>, _) = (drafts.iter().collect(), rules::tally(&selector.ballots(live)));
    match (selector, &distinct[..]) {
        (_, []) => Ok(Decision::abstained("there is no candidate to choose from")),
        (Selector::Synthesize, _) => synthesize::decide(hearing, &all).await,
        (Selector::Auto, _) if are_comparable(&hearing.brief.tools, drafts, &vote) => {
            Ok(Decision::chosen(live[vote[0].0].idx).with("by", Selector::Majority))
        }
        (_, [only]) => Ok(Decision::chosen(only.idx)),
        (Selector::Pairwise, _) => pairwise::decide(hearing, &distinct).await,
        (Selector::Auto, _) => Ok(usc::decide(hearing, &all).await?.with("by", Selector::Usc)),
        _ => usc::decide(hearing, &all).await,
    }
}

/// Whether most of them state an answer, or most agree on one that they only end with.
pub fn are_comparable(tools: &[Tool], drafts: &[Draft], vote: &[(usize, usize)]) -> bool {
    let states = |it: &&Draft| {
        it.group.is_some() && (!tools.is_empty() || math::states_answer(&it.response))
    };
    let most = drafts.len() / 2 + 1;
    vote.first().is_some_and(|&(_, votes)| votes >= most)
        || drafts.iter().filter(states).count() >= most
}
