//! Printing a result in the format that was asked for.

use std::fmt::Display;

use anyhow::Result;
use serde::Serialize;

use crate::report::view::paper;
use crate::report::view::table::Table;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Csv,
}

impl Format {
    pub fn given(format: Option<Self>, json: bool) -> Self {
        format.unwrap_or(if json { Self::Json } else { Self::Text })
    }
}

pub fn show(
    value: &(impl Serialize + Display),
    format: Format,
    markdown: impl FnOnce() -> String,
    table: impl FnOnce() -> Table,
) -> Result<()> {
    match format {
        Format::Text | Format::Json => print(value, format == Format::Json),
        Format::Markdown => Ok(terminal::data(&markdown())?),
        Format::Csv => Ok(terminal::data(&paper::csv(&table())?)?),
    }
}

pub fn print(value: &(impl Serialize + Display), json: bool) -> Result<()> {
    Ok(terminal::data(&if json {
        serde_json::to_string_pretty(value)?
    } else {
        value.to_string()
    })?)
}
