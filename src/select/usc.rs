//! Universal self-consistency (arXiv 2311.17311): a model names the most consistent candidate.

use super::hearing::{Decision, Hearing, named_choice};
use crate::model::Lost;
use crate::pool::Draft;
use crate::prompts;

pub async fn decide(hearing: &Hearing<'_>, drafts: &[&Draft]) -> Result<Decision, Lost> {
    let reply = hearing.ask(prompts::USC, drafts, [0, 0]).await?;
    let named = named_choice(&reply)
        .and_then(|number| drafts.get(number.parse::<usize>().ok()?.checked_sub(1)?));
    Ok(named.map_or_else(
        || Decision::abstained("the judge named no candidate"),
        |it| Decision::chosen(it.idx),
    ))
}
