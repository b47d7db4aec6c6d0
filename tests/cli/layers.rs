//! Imports run one way: down the table in `docs/architecture.md`.

use std::collections::HashMap;
use std::fs::read_to_string;

use regex::Regex;

use crate::harness::project;

#[test]
fn a_module_imports_only_those_after_it_in_the_table() {
    let page = read_to_string(project("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .take_while(|line| line.starts_with('|'));
    let names = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    let rank: HashMap<_, _> = names.zip(0..).collect();
    let import = Regex::new(r"crate::(?:(\w+)|\{([\w, ]+)\})").unwrap();
    for path in glob::glob(project("src/**/*.rs").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let inner = path.strip_prefix(project("src")).unwrap().to_str().unwrap();
        let module = inner.split(['/', '.']).next().unwrap();
        for (_, [names]) in
            import.captures_iter(&read_to_string(&path).unwrap()).map(|it| it.extract())
        {
            for name in names.split(", ") {
                assert!(rank[module] <= rank[name], "`{inner}` imports `{name}`");
            }
        }
    }
}
