//! The checks and warnings that come before any spending, and `--dry-run`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::step::Step;
use crate::error::Diagnostic;
use crate::model::Caller;
use crate::pipeline::{Plan, Source, Stages};
use crate::pool::ProblemKey;
use crate::store::{Command, Manifest, Run, State, journal_path};
use crate::terminal;
use crate::words::count;

/// With more calls to a priced model than this, and no budget, the user is asked first.
const LARGE_RUN: u64 = 100_000;

pub fn keep_apart(input: &Path, output: &Path) -> Result<(), Diagnostic> {
    let (Ok(input), Ok(folder)) = (input.canonicalize(), std::path::absolute(output)) else {
        return Ok(());
    };
    let resolved = output.canonicalize().unwrap_or(folder);
    if resolved.starts_with(input) {
        return Err(Diagnostic::bad_input(format!(
            "the output `{}` would be part of the input",
            output.display()
        ))
        .hint("choose another place with `--output`"));
    }
    Ok(())
}

fn unfinished(command: Command, has: &str) -> Diagnostic {
    Diagnostic::bad_input(format!("an unfinished `{command}` has {has}"))
        .hint("run that command again first; with `--budget-usd 0` it buys nothing more")
}

/// A new row would take an index under which a reply of another command is journaled.
pub fn require_free_indices(run: &Run, own: Command) -> Result<()> {
    for command in [Command::Regen, Command::Complete].into_iter().filter(|&it| it != own) {
        if run.manifest().latest(command).map_or(Ok(0), |(step, _)| run.unused_replies(step))? > 0 {
            return Err(unfinished(command, "paid replies waiting").into());
        }
    }
    Ok(())
}

/// Only the step that submitted a batch, with the same model, can collect it. Any other would buy
/// its requests again.
pub fn require_own_batches(run: &Run, step: u32, stages: &Stages) -> Result<()> {
    for batch in run.journal().batches().wait()? {
        let Some(owner) = run.manifest().steps.get(batch.step as usize) else { continue };
        let is_own = batch.step == step && stages.venues().any(|venue| venue == batch.venue);
        if !is_own && (batch.is_open || owner.state != State::Done) {
            let message =
                format!("an unfinished `{}` has a batch for {}", owner.command, batch.venue);
            let hint = "run that command again first, with `--batch`; with `--budget-usd 0` it buys nothing more";
            return Err(Diagnostic::bad_input(message).hint(hint).into());
        }
    }
    Ok(())
}

/// The step at `index` if it is asked for without `changes`, and otherwise a new one, as long as
/// that abandons no paid reply.
pub fn resume_or_start(
    manifest: &Manifest,
    run: Option<&Run>,
    index: u32,
    changes: &[String],
) -> Result<u32> {
    let waiting = run.map_or(Ok(0), |run| run.unused_replies(index))?;
    if changes.is_empty() {
        return Ok(index);
    } else if waiting == 0 {
        return Ok(manifest.next_step());
    }
    let has = format!("{} waiting, and {}", count(waiting, "paid reply"), changes.join("; "));
    Err(unfinished(manifest.steps[index as usize].command, &has).into())
}

/// Counts the calls, and warns about any that would be wasted.
pub fn plan(source: &Source, Step { experiment, stages, .. }: &Step) -> Result<Plan> {
    let Some(sampler) = &stages.sampler else { return Ok(Plan::default()) };
    let plan = Plan::of(source, sampler, experiment.verifier())?;
    let is_greedy = sampler.caller.settings().sampling.temperature == Some(0.0);
    if is_greedy && experiment.generation.n > Some(1) && plan.calls > 0 {
        tracing::warn!(
            "at temperature 0 the samples of a problem are nearly all the same; raise `--temperature`, or use `-N 1`"
        );
    }
    // With a judge, or a selector that is meant for it, having no answer key is no mistake.
    let is_expected = stages.checkers.falls_back || stages.works_on_every_pool();
    for (split, _) in plan.splits.iter().filter(|(_, can_pass)| !**can_pass && !is_expected) {
        let place = if split == ProblemKey::DEFAULT_SPLIT {
            "the dataset".into()
        } else {
            format!("split `{split}`")
        };
        tracing::warn!(
            "no problem in {place} has a gold answer or tests, so nothing there can pass; if one of its fields is that, name it in `dataset.fields.answer`"
        );
    }
    Ok(plan)
}

pub fn confirm(plan: &Plan, step: &Step, yes: bool) -> Result<(), Diagnostic> {
    let is_priced =
        plan.most_usd.or(plan.least_usd).is_some_and(|usd| usd > crate::pool::Usd::ZERO);
    if yes || !is_priced || step.experiment.budget.usd.is_some() || plan.calls <= LARGE_RUN {
        return Ok(());
    }
    let warning = format!(
        "this run makes {} with no budget, and costs {}",
        count(plan.calls, "call"),
        cost(plan)
    );
    if terminal::confirm(&format!("warning: {warning}. Go ahead?")) {
        return Ok(());
    }
    Err(Diagnostic::bad_input(warning).hint("cap it with `--budget-usd`, or confirm with `--yes`"))
}

/// Prints a dry run.
pub fn describe(plan: &Plan, Step { stages, experiment, .. }: &Step, run: &Path) -> Result<()> {
    experiment.budget(stages)?;
    let Some(sampler) = &stages.sampler else { return Ok(()) };
    let mut text = String::new();
    for message in plan.first_prompt.iter().flatten() {
        writeln!(text, "[{}]\n{}\n", message.role, message.content)?;
    }
    text.push_str(&summary(plan, &sampler.caller));
    if plan.has_tool_loops {
        write!(
            text,
            "\nThat counts first turns: with tools, a candidate may take {}.",
            sampler.prompter.max_turns
        )?;
    }
    if sampler.order.stops_early() {
        write!(text, "\nEarly stopping will save some of them.")?;
    }
    if stages.completer.as_ref().is_some_and(|it| it.caller.is_some()) {
        write!(text, "\nThe completions come on top.")?;
    } else if stages.callers().count() > 1 {
        write!(text, "\nThe calls of other models, such as a judge, come on top.")?;
    }
    if journal_path(run).exists() {
        write!(text, "\nSome of them may be in `{}` already.", journal_path(run).display())?;
    }
    Ok(terminal::data(&text)?)
}

/// The calls, and the range of their cost.
pub fn summary(plan: &Plan, caller: &Caller) -> String {
    let (calls, problems) = (count(plan.calls, "call"), count(plan.problems, "problem"));
    let cost = if plan.calls > 0 { format!("\nCost: {}.", cost(plan)) } else { String::new() };
    let how = if caller.settings().batching.is_some() { ", in batches" } else { "" };
    format!("{calls} to `{}` for {problems}{how}.{cost}", caller.settings().model)
}

fn cost(plan: &Plan) -> String {
    match (plan.least_usd, plan.most_usd) {
        (Some(least), Some(most)) => format!(
            "from about {least} (the prompts alone) to {most} (every reply at its token cap)"
        ),
        (Some(least), None) => format!(
            "about {least} for the prompts alone, with no upper bound until `--max-tokens` is set"
        ),
        _ => "unknown; give a price with `--price INPUT,OUTPUT`".into(),
    }
}
