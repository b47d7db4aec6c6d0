//! The report in a terminal.

use std::fmt::{self, Display, Formatter};

use crate::report::Report;
use crate::report::figures::Figures;
use crate::store::State;
use crate::words::count;

pub const REPAIRED: &str =
    "Repaired: the live rows, some of them drawn after a look at the others.";
const WIDTH: usize = 100;

impl Report {
    pub(super) fn size(&self) -> String {
        format!(
            "{}, {}",
            count(self.problems, "problem"),
            count(self.counts.candidates, "candidate")
        )
    }

    pub(super) fn caveat(&self) -> Option<&'static str> {
        match self.state {
            State::Running => {
                Some("This run is in progress, or was killed. This is its last checkpoint.")
            }
            State::Incomplete => {
                Some("This run is unfinished. Repeating its last command continues it.")
            }
            State::Done => None,
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.name, self.size())?;
        self.caveat().map_or(Ok(()), |caveat| writeln!(f, "{caveat}"))?;
        write!(f, "\n{}", self.original)?;
        if let Some(repaired) = &self.repaired {
            write!(f, "\n{REPAIRED}\n\n{repaired}")?;
        }
        self.details().iter().try_for_each(|table| write!(f, "\n{table}"))?;
        self.lines().iter().try_for_each(|(label, line)| write!(f, "\n{label:<9} {line}"))?;
        for (at, finding) in self.diagnosis.iter().enumerate() {
            write!(f, "{}\n-{}", if at == 0 { "\n" } else { "" }, wrapped(&finding.message))?;
        }
        Ok(())
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tables: Vec<_> = self.tables().iter().map(ToString::to_string).collect();
        write!(f, "{}", tables.join("\n"))?;
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

/// With a space before each word, and no break inside backticks.
fn wrapped(sentence: &str) -> String {
    let (mut text, mut column, mut is_literal) = (String::new(), 1, false);
    let is_break = |c: char| {
        is_literal ^= c == '`';
        c == ' ' && !is_literal
    };
    for word in sentence.split(is_break) {
        if column + 1 + word.len() > WIDTH {
            text.push_str("\n ");
            column = 1;
        }
        text.extend([" ", word]);
        column += 1 + word.len();
    }
    text
}
