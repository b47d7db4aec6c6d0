//! A problem that asks for code, read from its fields: the public [`Task`], and the secret [`Tests`].
//!
//! The fields have ordinary names, which other datasets use for other things. So they stay among a
//! problem's `extra` fields, and mean something only where they have the right shape.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::Problem;

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\bCREATE\s+(TEMP\w*\s+)?(TABLE|VIEW)\b[^;]*;?").expect("it is valid")
});

static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bassert([ .(]|[A-Z_]\w*\()").expect("it is valid"));

/// It parses from the names that it goes by in a dataset, or after a code fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub enum Language {
    #[strum(to_string = "Python", serialize = "py", serialize = "python3", serialize = "py3")]
    Python,
    #[strum(
        to_string = "JavaScript",
        serialize = "js",
        serialize = "node",
        serialize = "node.js",
        serialize = "nodejs"
    )]
    JavaScript,
    #[strum(to_string = "Bash", serialize = "sh", serialize = "shell")]
    Bash,
    #[strum(to_string = "SQL", serialize = "sqlite")]
    Sql,
}

/// What kind of code is wanted. Prompts and extraction may see this.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    pub language: Language,
    pub shape: Shape,
    /// The function that the tests call.
    pub entry_point: Option<String>,
    /// The statements that define a database's tables, without its rows.
    pub schema: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// Definitions, for tests to call.
    Function,
    /// It reads stdin and writes stdout.
    Program,
    Query,
    /// Nothing says how it will be used.
    Free,
}

#[derive(Debug, PartialEq)]
pub enum Tests<'a> {
    /// Code that calls the program.
    Source(String),
    Cases(Vec<Case<'a>>),
    /// The gold query.
    Query(&'a str),
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Case<'a> {
    pub input: &'a str,
    pub output: &'a str,
}

impl Task {
    /// What the program must define: `Solution`, for the entry point `Solution().solve`.
    pub fn entry_name(&self) -> Option<&str> {
        self.entry_point.as_deref()?.split(['(', '.']).next()
    }
}

impl Problem {
    /// `None` if it asks for no code, or for code in a language that cannot be run.
    pub fn task(&self) -> Option<Task> {
        let named = self.field("language").map(|name| name.trim().parse());
        let entry_point = self.field("entry_point").map(|name| name.trim().to_owned());
        let shape = match self.tests() {
            Some(Tests::Source(_)) => Shape::Function,
            Some(Tests::Cases(_)) => Shape::Program,
            Some(Tests::Query(_)) => Shape::Query,
            // A question about code, such as what it prints.
            None if self.evidence.answer.is_some() => return None,
            None if entry_point.is_some() => Shape::Function,
            None => named?.ok().map(|_| Shape::Free)?,
        };
        let language = match named {
            Some(Ok(language)) => language,
            _ if self.foreign_language().is_some() => return None,
            _ => Language::Python,
        };
        let definitions =
            DEFINITION.find_iter(if language == Language::Sql { self.setup() } else { "" });
        let schema = definitions.map(|found| found.as_str()).collect::<Vec<_>>().join("\n");
        Some(Task {
            language,
            shape,
            entry_point,
            schema: Some(schema).filter(|text| !text.is_empty()),
        })
    }

    /// The hidden tests.
    pub fn tests(&self) -> Option<Tests<'_>> {
        let language = self.field("language").and_then(|name| name.trim().parse().ok());
        if language == Some(Language::Sql) {
            return self.field("setup").and(self.evidence.answer.as_deref()).map(Tests::Query);
        }
        // Beside a gold answer, it takes more than a field's name to make a problem code.
        let is_marked =
            self.field("entry_point").or(self.foreign_language()).is_some() || language.is_some();
        let is_code = |tests: &Tests| match tests {
            Tests::Source(source) => {
                source.contains('(') && is_marked || ASSERTION.is_match(source)
            }
            _ => is_marked || self.evidence.answer.is_none(),
        };
        let read = |name| Tests::read(self.extra.get(name)?);
        ["test", "test_list", "tests"].into_iter().filter_map(read).filter(is_code).reduce(
            |first, next| match (first, next) {
                (Tests::Source(first), Tests::Source(next)) => {
                    Tests::Source(format!("{first}\n{next}"))
                }
                (first, _) => first,
            },
        )
    }

    /// What runs before the tests, or builds the database.
    pub fn setup(&self) -> &str {
        self.field("setup").unwrap_or_default()
    }

    /// Its `language`, if that is a programming language that no sandbox runs. The field may as
    /// well say `en`.
    pub fn foreign_language(&self) -> Option<&str> {
        const KNOWN: &str = "c c# c++ cpp csharp dart elixir go golang haskell java julia kotlin lua \
                             ocaml perl php r racket ruby rust scala swift typescript";
        let language = self.field("language")?.trim();
        KNOWN
            .split(' ')
            .any(|known| {
                known.eq_ignore_ascii_case(
                    language.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' '),
                )
            })
            .then_some(language)
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.extra.get(name)?.as_str().filter(|text| !text.trim().is_empty())
    }
}

impl<'a> Tests<'a> {
    /// Code, a list of lines of code, or a list of cases.
    fn read(field: &'a Value) -> Option<Self> {
        if let Some(source) = field.as_str() {
            return (!source.trim().is_empty()).then(|| Self::Source(source.into()));
        }
        let items = field.as_array().filter(|items| !items.is_empty())?;
        let lines: Option<Vec<_>> = items.iter().map(|line| Some(line.as_str()?.trim())).collect();
        lines
            .map(|lines| Self::Source(lines.join("\n")))
            .or_else(|| Vec::deserialize(field).ok().map(Self::Cases))
    }
}
