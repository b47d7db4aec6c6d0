//! Reading a YAML or JSON file, with errors that point at the line and at the key that was meant.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::text;
use crate::error::Diagnostic;
use crate::words::{literals, nearest};

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Diagnostic> {
    let name = path.display();
    let text = text::read_to_string(path)
        .map_err(|error| Diagnostic::bad_input(format!("cannot read `{name}`: {error}")))?;
    // YAML is not quite a superset: it has no surrogate pairs, which Python's JSON is full of.
    serde_json::from_str(&text).or_else(|_| serde_yaml::from_str(&text)).map_err(|error| {
        let line = error.location().map(|at| format!(", line {}", at.line())).unwrap_or_default();
        explain(&error.to_string()).at(format_args!("`{name}`{line}"))
    })
}

/// Serde says ``section: unknown field `x`, expected one of `a`, `b` at line 1 column 2``.
fn explain(error: &str) -> Diagnostic {
    let cause = error.split_once(" at line ").map_or(error, |(cause, _)| cause);
    for (phrase, noun) in [("unknown field ", "key"), ("unknown variant ", "value")] {
        let Some((section, rest)) = cause.split_once(phrase) else { continue };
        let names: Vec<&str> = rest.split('`').skip(1).step_by(2).collect();
        let [wrong, valid @ ..] = &names[..] else { continue };
        let Some(nearest) = nearest(wrong, valid.iter().copied()) else { continue };
        let place = section
            .strip_suffix(": ")
            .map(|section| format!(" in `{section}`"))
            .unwrap_or_default();
        return Diagnostic::bad_input(format!("unknown {noun} `{wrong}`{place}"))
            .hint(format!("did you mean `{nearest}`? The valid {noun}s are {}", literals(valid)));
    }
    let error = Diagnostic::bad_input(
        cause.replace("recursion limit exceeded", "it is nested beyond the limit of 128 levels"),
    );
    if cause.contains("unknown escape") {
        return error.hint("within double quotes, write each backslash twice");
    } else if cause.contains("cannot start any token") {
        return error.hint("indent with spaces and not tabs, and quote a value that starts with `@`, `%` or a backtick");
    } else if cause.contains("\\u{a0}") {
        return error.hint("it has a no-break space, as from a web page; type a plain one");
    }
    error
}
