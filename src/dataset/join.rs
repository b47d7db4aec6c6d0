//! Candidates that name their problems by id, as in HumanEval's `samples.jsonl`, joined to those problems.

use std::collections::HashMap;
use std::path::Path;

use super::Fields;
use super::format::Row;
use super::layout::{Reader, Roles};
use crate::error::Diagnostic;
use crate::words::count;

/// It is given the problems, which it keeps in memory, and then the candidates.
pub struct Join {
    source: String,
    /// Each with whether a candidate has named it.
    problems: HashMap<String, (Row, bool)>,
    is_listed: bool,
    roles: Roles,
}

impl Join {
    pub fn new(source: &Path) -> Self {
        Self {
            source: source.display().to_string(),
            problems: HashMap::new(),
            is_listed: false,
            roles: Roles::default(),
        }
    }

    /// From now on the rows are candidates.
    pub fn listed(self) -> Self {
        Self { is_listed: true, ..self }
    }

    /// Keeps a problem, or returns a candidate with its problem.
    pub fn take(&mut self, row: Row, fields: &Fields) -> Result<Option<Row>, Diagnostic> {
        let row = Reader::new(row, fields, &mut self.roles);
        let ids = row.ids()?;
        let own = ids.first().ok_or_else(|| {
            Diagnostic::bad_input("this row has no id, by which to match candidates with problems")
                .hint("give both files an `id` or a `task_id`, or name the field in `dataset.fields.id`")
        })?;
        // A sample may have an id of its own before its task's, and EvalPlus writes MBPP's 2 as `Mbpp/2`.
        let mut names = ids.iter().rev().map(String::as_str).chain(own.strip_prefix("Mbpp/"));
        let id = names
            .find(|id| self.is_listed && self.problems.contains_key(*id))
            .unwrap_or(own)
            .to_owned();
        match (self.is_listed, self.problems.get_mut(&id)) {
            (true, Some((problem, is_answered))) => {
                *is_answered = true;
                Ok(Some(row.joined_to(problem)))
            }
            (true, None) => {
                Err(Diagnostic::bad_input(format!("`{}` has no problem `{id}`", self.source)))
            }
            (false, Some(_)) => Err(Diagnostic::bad_input(format!("the id `{id}` is used twice"))
                .hint("if it is in two splits, choose one with `--split`")),
            (false, None) => {
                self.problems.insert(id, (row.into_problem_row(), false));
                Ok(None)
            }
        }
    }

    pub fn warn_of_unanswered(&self) {
        if let left @ 1.. = self.problems.values().filter(|(_, is_answered)| !is_answered).count() {
            tracing::warn!(
                "the figures leave out {} of `{}` with no candidate",
                count(left as u64, "problem"),
                self.source
            );
        }
    }
}
