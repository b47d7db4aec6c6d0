//! The settings that a run's steps recorded, as defaults for the next one.

use super::{Experiment, Generation, Role, Sandbox, Tools, Verification};
use crate::error::Diagnostic;
use crate::score::Kind;
use crate::store::{Command, Manifest};

impl Experiment {
    /// The file may be a stranger's: its texts are never paths to read, it names no command to run,
    /// and it cannot choose which variable is sent as a key.
    pub fn stored(settings: &serde_json::Value) -> Result<Self, Diagnostic> {
        let mut settings = settings.clone();
        if let Some(sections) = settings.as_object_mut() {
            sections.retain(|name, _| !["regen", "agent"].contains(&name.as_str()));
        }
        let mut stored: Self = serde_json::from_value(settings).map_err(|error| {
            Diagnostic::bad_input(format!("the run's stored settings are unreadable: {error}"))
                .hint("if a newer `bestofn` wrote them, upgrade")
        })?;
        stored.generation.distrust();
        stored.roles().for_each(Generation::distrust);
        for score in stored.scores.values_mut() {
            (score.own.command, score.own.rubrics_from) = (None, None);
        }
        (stored.verification.command, stored.tools.precondition) = (None, None);
        Ok(stored)
    }

    /// These settings over those of a run: how it was last checked and selected, as far as that
    /// costs nothing, and how each of its scores was made.
    pub fn continuing(self, manifest: &Manifest) -> Result<Self, Diagnostic> {
        let mut earlier = Self::checking_of(manifest)?;
        for step in &manifest.steps {
            let Self { scores, rubric, .. } = Self::stored(&step.settings)?;
            earlier.scores.extend(scores);
            earlier.rubric = rubric.or(earlier.rubric);
        }
        // A judge that is given now makes these, so that a change of judge is noticed.
        for kind in [Kind::Rubric, Kind::YesNo].into_iter().filter(|_| self.judge.is_some()) {
            earlier
                .scores
                .entry(kind.to_string())
                .and_modify(|score| score.model = Role::default());
        }
        Ok(self.over(earlier))
    }

    /// Nothing is taken that says what a sandbox is made of.
    fn checking_of(manifest: &Manifest) -> Result<Self, Diagnostic> {
        let last = manifest.steps.iter().rfind(|step| !step.command.chooses());
        let Some(last) = last else { return Ok(Self::default()) };
        if !last.settings["tools"]["precondition"].is_null() {
            tracing::warn!(
                "the run's `precondition` is a command, so it runs only if it is given again"
            );
        }
        let Self { verification, sandbox, tools, mut selection, .. } =
            Self::stored(&last.settings)?;
        selection.by.iter_mut().for_each(|by| by.retain(|it| it.is_rule() && it.score().is_none()));
        let Sandbox { cpu_seconds, memory_mb, .. } = sandbox;
        Ok(Self {
            verification: verification.without_judge(),
            sandbox: Sandbox { cpu_seconds, memory_mb, ..Sandbox::default() },
            tools: Tools { allow: tools.allow, deny: tools.deny, ..Tools::default() },
            selection,
            ..Self::default()
        })
    }

    /// How a run was sampled.
    pub fn sampling_of(manifest: &Manifest) -> Result<Self, Diagnostic> {
        let sampled = manifest
            .latest(Command::Generate)
            .or(manifest.latest(Command::Serve))
            .or(manifest.latest(Command::Regen));
        let sampled = sampled.map(|(_, step)| Self::stored(&step.settings)).transpose()?;
        let Self { generation, tools, judge, verification, .. } = sampled.unwrap_or_default();
        let tools = Tools { max_turns: tools.max_turns, mock: tools.mock, ..Tools::default() };
        let verification =
            Verification { judge_fallback: verification.judge_fallback, ..Verification::default() };
        Ok(Self { generation, tools, verification, judge, ..Self::default() })
    }

    /// As [`Self::continuing`], with the run's latest judge, and the generator that a judge inherits from.
    pub fn judging(self, manifest: &Manifest) -> Result<Self, Diagnostic> {
        let judged = manifest.steps.iter().rfind(|step| step.settings["judge"].is_object());
        let judge =
            judged.map(|step| Self::stored(&step.settings)).transpose()?.and_then(|it| it.judge);
        // Another model takes only its server from the last one.
        let named = self.judge.as_ref().and_then(|it| it.0.model.as_ref());
        let judge = judge.map(|last| {
            if named.is_some_and(|named| Some(named) != last.0.model.as_ref()) {
                Role::default().inheriting(&last.0)
            } else {
                last
            }
        });
        let generation = Self::sampling_of(manifest)?.generation;
        Ok(self.continuing(manifest)?.over(Self { generation, judge, ..Self::default() }))
    }
}
