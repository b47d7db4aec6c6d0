//! The checks and warnings that come before any spending, and `--dry-run`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::step::{Sampling, Spending};
use crate::config::Experiment;
use crate::error::Diagnostic;
use crate::pipeline::{Plan, Source};
use crate::pool::ProblemKey;
use crate::store::journal_path;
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

pub fn unfinished_regen(has: &str) -> Diagnostic {
    Diagnostic::bad_input(format!("an unfinished `regen` has {has}"))
        .hint("run that command again first; with `--budget-usd 0` it buys nothing more")
}

/// Counts the calls, and warns about any that would be wasted.
pub fn plan(
    source: &Source,
    step: u32,
    sampling: &Sampling,
    experiment: &Experiment,
) -> Result<Plan> {
    let (order, generator) = (&sampling.order, &sampling.generator);
    let plan = Plan::of(
        source,
        (order, step),
        &generator.prompter,
        &generator.connection.model,
        experiment.verifier(),
    )?;
    if generator.connection.model.sampling.temperature == Some(0.0)
        && generator.n > 1
        && plan.calls > 0
    {
        tracing::warn!(
            "at temperature 0 the samples of a problem are nearly all the same; raise `--temperature`, or use `-N 1`"
        );
    }
    let falls_back = experiment.verification.judge_fallback == Some(true);
    for (split, _) in plan.splits.iter().filter(|(_, can_pass)| !**can_pass && !falls_back) {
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

pub fn confirm(plan: &Plan, spending: &Spending, yes: bool) -> Result<(), Diagnostic> {
    let is_priced =
        plan.most_usd.or(plan.least_usd).is_some_and(|usd| usd > crate::pool::Usd::ZERO);
    if yes || !is_priced || spending.budget.is_some() || plan.calls <= LARGE_RUN {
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
pub fn describe(plan: &Plan, sampling: &Sampling, run: &Path) -> Result<()> {
    let mut text = String::new();
    for message in plan.first_prompt.iter().flatten() {
        writeln!(text, "[{}]\n{}\n", message.role, message.content)?;
    }
    let (calls, problems) = (count(plan.calls, "call"), count(plan.problems, "problem"));
    write!(text, "{calls} to `{}` for {problems}.", sampling.generator.connection.model.model)?;
    if plan.calls > 0 {
        write!(text, "\nCost: {}.", cost(plan))?;
    }
    if plan.has_tool_loops {
        write!(
            text,
            "\nThat counts first turns: with tools, a candidate may take {}.",
            sampling.generator.prompter.max_turns
        )?;
    }
    if journal_path(run).exists() {
        write!(text, "\nSome of them may be in `{}` already.", journal_path(run).display())?;
    }
    Ok(terminal::data(&text)?)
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
