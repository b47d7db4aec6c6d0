//! Final answers to math problems: exact numbers, fractions and choices.

use std::sync::LazyLock;

use dashu_ratio::RBig;
use regex::Regex;

use crate::pool::{Question, letter};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u:\B-)?[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?:/[0-9]+)?").expect("a valid pattern")
});
static CHOICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|(?i:answer)(?: is)?:?)[ *(]*([A-Z])(?:[).*\n]|$)").expect("a valid pattern")
});

/// What the question says about how to read its answers.
pub struct Context<'a> {
    choices: &'a [String],
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Number(RBig),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Different,
    Undecided(&'static str),
}

impl<'a> Context<'a> {
    pub fn new(question: &'a Question) -> Self {
        Self { choices: &question.choices }
    }

    /// The last box, or else a choice letter, or else the last number.
    pub fn extract(&self, response: &str) -> Option<String> {
        let choice =
            || CHOICE.captures_iter(response).last()?.get(1).filter(|_| !self.choices.is_empty());
        let found = || choice().or_else(|| NUMBER.find_iter(response).last());
        last_box(response).or_else(|| Some(found()?.as_str())).map(Into::into)
    }

    /// A choice letter stands for its option.
    pub fn read(&self, text: &str) -> Answer {
        let bare = text.trim_start_matches("\\text").trim_matches(['{', '}', '(', ')', ' ']);
        let option = (0..self.choices.len()).find(|&at| bare.chars().eq(letter(at)));
        let text = option.map_or(text, |at| &self.choices[at]).replace([' ', '$'], "");
        number(&text).map_or(Answer::Text(text), Answer::Number)
    }

    pub fn compare(&self, gold: &Answer, given: &Answer) -> Comparison {
        match (gold, given) {
            _ if gold == given => Comparison::Equal,
            (Answer::Number(_), Answer::Number(_)) => Comparison::Different,
            _ if !self.choices.is_empty() => Comparison::Different,
            _ => Comparison::Undecided("only numbers, fractions and choices are compared"),
        }
    }
}

fn number(text: &str) -> Option<RBig> {
    let latex =
        text.strip_prefix("\\frac{").and_then(|rest| rest.strip_suffix('}')?.split_once("}{"));
    let decimal = |text: &str| {
        let digits =
            NUMBER.find(text).filter(|found| found.len() == text.len())?.as_str().replace(',', "");
        let (whole, places) = digits.split_once('.').unwrap_or((&digits, ""));
        format!("{whole}{places}/1{}", "0".repeat(places.len())).parse::<RBig>().ok()
    };
    let (top, bottom) = latex.or(text.split_once('/')).unwrap_or((text, "1"));
    Some(decimal(top)? / decimal(bottom).filter(|bottom| !bottom.is_zero())?)
}

/// The content of the last `\boxed{…}`.
pub fn last_box(text: &str) -> Option<&str> {
    let (_, content) = text.rsplit_once("\\boxed{")?;
    let mut depth = 1;
    let end = content.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some(content[..end].trim())
}
