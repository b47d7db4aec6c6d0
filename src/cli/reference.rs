//! Writes the two reference pages from the flags and the schema, and fails if those in `docs/` differ.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use serde_json::Value;

use super::Cli;
use crate::config;
use crate::words::literals;

const NOTICE: &str = "<!-- Written by `INSTA_UPDATE=always cargo test --lib reference`. Edit the source, not this page. -->";

fn assert_current(name: &str, page: &str) {
    let (path, page) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name),
        format!("{NOTICE}\n\n{page}"),
    );
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap().replace("\r\n", "\n") == page,
        "`docs/{name}` is out of date: {NOTICE}"
    );
}

fn cell(text: &str) -> String {
    text.replace("\n\n", ". ").replace('\n', " ").replace('|', "\\|")
}

/// Each command that is shown, with the words that run it.
fn commands(words: &str, command: &Command) -> Vec<(String, Command)> {
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    let named = shown.map(|it| (format!("{words} {}", it.get_name()).trim().to_owned(), it));
    named
        .flat_map(|(words, it)| [vec![(words.clone(), it.clone())], commands(&words, it)].concat())
        .collect()
}

fn row(arg: &Arg) -> String {
    let short =
        arg.get_long().and(arg.get_short()).map(|short| format!("-{short}, ")).unwrap_or_default();
    let help = arg
        .get_long_help()
        .or(arg.get_help())
        .unwrap_or_else(|| panic!("`{arg}` has no help"))
        .to_string();
    let values = arg.get_possible_values();
    let values = literals(
        values
            .iter()
            .filter(|_| arg.get_num_args().unwrap().takes_values())
            .map(clap::builder::PossibleValue::get_name),
    );
    let values = if values.is_empty() { values } else { format!(". One of {values}") };
    format!(
        "| `{short}{}` | {}{values} |",
        cell(&arg.to_string()),
        cell(help.trim_end_matches('.'))
    )
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|it| !it.is_hide_set() && !it.is_global_set() && it.get_id() != "help")
}

#[test]
fn every_command_has_an_example_that_parses() {
    let root = Cli::command();
    root.clone().debug_assert();
    let words = regex::Regex::new(r#"'[^']*'|"[^"]*"|\S+"#).unwrap();
    for (name, command) in commands("", &root) {
        let examples = command
            .get_after_help()
            .unwrap_or_else(|| panic!("`{name}` has no example"))
            .to_string();
        for line in examples
            .lines()
            .skip(1)
            .flat_map(|line| line.split("&&"))
            .filter(|it| it.contains("bestofn "))
        {
            let line = words.find_iter(line).map(|it| it.as_str()).take_while(|&it| it != ">");
            root.clone().try_get_matches_from(line.skip_while(|&it| it != "bestofn")).unwrap();
        }
    }
}

#[test]
fn the_page_of_commands_is_current() {
    let mut root = Cli::command();
    root.build();
    let mut all = commands("", &root);
    all.retain(|(words, _)| {
        !["openai ", "claude ", "local "].iter().any(|it| words.starts_with(it))
            && words != "sandbox"
    });
    let mut page = String::from(
        "# Commands\n\nFlags that several commands share are in [groups](#groups-of-flags) at the end.\n",
    );
    let mut groups: Vec<(&str, String, Vec<&str>)> = Vec::new();
    for (words, command) in &all {
        let examples = command.get_after_help().unwrap().to_string();
        let examples: Vec<_> = examples.lines().skip(1).map(str::trim).collect();
        write!(
            page,
            "\n## `{words}`\n\n{}.\n\n```sh\n{}\n```\n",
            command.get_about().unwrap(),
            examples.join("\n")
        )
        .unwrap();
        let (mut own, mut links) = (String::new(), Vec::new());
        for arg in flags(command) {
            let Some(heading) = arg.get_help_heading() else {
                writeln!(own, "{}", row(arg)).unwrap();
                continue;
            };
            let link = format!("[{heading}](#{}-flags)", heading.to_lowercase().replace(' ', "-"));
            links.extend(Some(link).filter(|link| !links.contains(link)));
            match groups.iter_mut().find(|it| (it.0, &it.1) == (heading, &row(arg))) {
                Some((.., users)) => users.push(words),
                None => groups.push((heading, row(arg), vec![words])),
            }
        }
        if !own.is_empty() {
            write!(page, "\n| Argument | Meaning |\n|---|---|\n{own}").unwrap();
        }
        if !links.is_empty() {
            write!(page, "\nGroups: {}.\n", links.join(", ")).unwrap();
        }
    }
    page += "\n## Groups of flags\n\n### Flags of every command\n\n| Flag | Meaning |\n|---|---|\n";
    root.get_arguments()
        .filter(|it| it.is_global_set())
        .for_each(|it| writeln!(page, "{}", row(it)).unwrap());
    while let Some(&(heading, ..)) = groups.first() {
        let rows: Vec<_> = groups.extract_if(.., |it| it.0 == heading).collect();
        write!(page, "\n### {heading} flags\n\n| Flag | Meaning | Not on |\n|---|---|---|\n")
            .unwrap();
        for (_, row, users) in &rows {
            let lacks = |words: &&String| {
                !users.contains(&words.as_str())
                    && rows.iter().any(|it| it.2.contains(&words.as_str()))
            };
            writeln!(page, "{row} {} |", literals(all.iter().map(|it| &it.0).filter(lacks)))
                .unwrap();
        }
    }
    assert_current("cli.md", &page);
}

/// What a key takes, and the definition of its keys if it is a section.
fn resolve<'a>(key: &'a Value, root: &'a Value) -> (Vec<String>, Option<&'a Value>) {
    let inner: Vec<_> =
        ["anyOf", "oneOf", "allOf"].iter().filter_map(|it| key[it].as_array()).flatten().collect();
    if let Some(path) = key["$ref"].as_str() {
        return resolve(root.pointer(&path[1..]).unwrap(), root);
    } else if key["properties"].is_object() {
        return (
            vec![format!("keys {}", literals(key["properties"].as_object().unwrap().keys()))],
            Some(key),
        );
    } else if key["additionalProperties"]["$ref"].is_string() {
        return resolve(&key["additionalProperties"], root);
    } else if !inner.is_empty() {
        let all: Vec<_> = inner.iter().map(|it| resolve(it, root)).collect();
        return (all.iter().flat_map(|it| it.0.clone()).collect(), all.iter().find_map(|it| it.1));
    }
    let listed = |value: &Value| value.as_array().cloned().unwrap_or(vec![value.clone()]);
    let names = |key: &Value| {
        listed(key)
            .iter()
            .filter_map(|it| it.as_str().filter(|&it| it != "null").map(String::from))
            .collect::<Vec<_>>()
    };
    let values = [names(&key["const"]), names(&key["enum"])].concat();
    (if values.is_empty() { names(&key["type"]) } else { vec![literals(values)] }, None)
}

#[test]
fn the_page_of_keys_is_current() {
    let root = config::schema();
    let model = &root["definitions"]["Model"];
    let mut page = String::from(
        "# The experiment file\n\nEvery key is optional. [Sampling](generate.md#the-experiment-file) says how keys and flags combine, and\n\
         `bestofn schema` prints this page as a JSON Schema. The *keys of a model* are those marked so under [`generation`](#generation).\n",
    );
    for (name, section) in root["properties"].as_object().unwrap() {
        write!(page, "\n## `{name}`\n\n{}.\n", section["description"].as_str().unwrap()).unwrap();
        let Some(keys) = resolve(section, &root).1 else { continue };
        if keys == model {
            page += "It takes the keys of a model.\n";
            continue;
        }
        page += "\n| Key | Value | Meaning |\n|---|---|---|\n";
        for (key, schema) in keys["properties"].as_object().unwrap() {
            let is_models = model["properties"][key] == *schema;
            let (values, inner) = resolve(schema, &root);
            let values =
                if inner == Some(model) { "the keys of a model".into() } else { values.join(", ") };
            let meaning = cell(
                schema["description"]
                    .as_str()
                    .unwrap_or_else(|| panic!("`{key}` has no description")),
            );
            if !is_models || name == "generation" {
                writeln!(
                    page,
                    "| `{key}`{} | {values} | {meaning} |",
                    if is_models { " (model)" } else { "" }
                )
                .unwrap();
            }
        }
    }
    assert_current("experiment.md", &page);
}
