//! Tables and figures as text. They read the same without colour, and in a file.

use std::fmt::{self, Display};

/// What stands for a figure that does not exist.
const NONE: &str = "-";

/// The first row is the header.
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(vec![header.into_iter().map(Into::into).collect()])
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.0.push(row.into_iter().collect());
    }
}

/// The first column is aligned to the left, and the others to the right.
impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.0
                .iter()
                .filter_map(|row| Some(row.get(column)?.chars().count()))
                .max()
                .unwrap_or(0)
        };
        for row in &self.0 {
            write!(f, "{:<1$}", row[0], width(0).max(10))?;
            for (column, cell) in row.iter().enumerate().skip(1) {
                write!(f, "  {cell:>0$}", width(column))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

pub fn percent(share: impl Into<Option<f64>>) -> String {
    share.into().map_or_else(|| NONE.into(), |share| format!("{:.1}%", share * 100.0))
}

pub fn interval(ends: Option<[f64; 2]>) -> String {
    ends.map_or_else(|| NONE.into(), |ends| ends.map(percent).join(" to "))
}
