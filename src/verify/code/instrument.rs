//! Python tests, rewritten so that the runner sees each assertion and each value.

use std::fmt::Write;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{CmpOp, Expr, Operator, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;

use crate::answer::code::{python, words};

pub struct Instrumented {
    pub source: String,
    /// The tests, as written.
    pub assertions: Vec<String>,
}

/// Tests that are defined and never called are called at the end, `check` with the entry point.
pub fn tests(source: &str, entry_point: Option<&str>) -> Result<Instrumented, String> {
    python::parse(source, |parsed| {
        if let Some(error) = python::syntax_error(source, parsed) {
            return Err(format!("the tests have a syntax error in {error}"));
        }
        let mut marker =
            Marker { source, insertions: vec![], assertions: vec![], used: vec![], counts: true };
        marker.visit_body(parsed.suite());
        let calls: Vec<_> = parsed
            .suite()
            .iter()
            .filter_map(|statement| marker.call_of(statement, entry_point))
            .collect();
        let checks =
            |word: &str| word.starts_with("assert") || ["raise", "raises", "exit"].contains(&word);
        if !words(source).any(checks)
            || calls.is_empty() && parsed.suite().iter().all(is_declaration)
        {
            return Err("the tests run no assertion".into());
        }
        // A stable sort keeps what opens first outermost.
        marker.insertions.sort_by_key(|(at, _)| *at);
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (at, text) in &marker.insertions {
            rewritten.extend([&source[copied..*at], text]);
            copied = *at;
        }
        let _ = write!(rewritten, "{}\n{}\n", &source[copied..], calls.join("\n"));
        Ok(Instrumented { source: rewritten, assertions: marker.assertions })
    })
}

/// The modules that code imports, at its top or at the top of a function.
pub fn imports(source: &str) -> Vec<String> {
    fn of(statement: &Stmt) -> Vec<String> {
        match statement {
            Stmt::Import(import) => {
                import.names.iter().map(|alias| alias.name.to_string()).collect()
            }
            Stmt::ImportFrom(import) => import.module.iter().map(ToString::to_string).collect(),
            Stmt::FunctionDef(function) => function.body.iter().flat_map(of).collect(),
            _ => vec![],
        }
    }
    if !source.contains("import") {
        return vec![];
    }
    python::parse(source, |parsed| parsed.suite().iter().flat_map(of).collect())
}

fn is_declaration(statement: &Stmt) -> bool {
    matches!(
        statement,
        Stmt::FunctionDef(_)
            | Stmt::ClassDef(_)
            | Stmt::Import(_)
            | Stmt::ImportFrom(_)
            | Stmt::Assign(_)
    ) || statement.as_expr_stmt().is_some_and(|docstring| docstring.value.is_literal_expr())
}

fn is_test(function: &StmtFunctionDef) -> bool {
    function.name.as_str() == "check" || function.name.starts_with("test")
}

struct Marker<'a> {
    source: &'a str,
    insertions: Vec<(usize, String)>,
    assertions: Vec<String>,
    /// The names that are used.
    used: Vec<&'a str>,
    /// Whether an assertion here is a test. In a helper or a `try`, others rely on its failing.
    counts: bool,
}

impl Marker<'_> {
    fn call_of(&self, statement: &Stmt, entry_point: Option<&str>) -> Option<String> {
        match statement {
            Stmt::FunctionDef(function)
                if is_test(function) && !self.used.contains(&function.name.as_str()) =>
            {
                let argument =
                    if function.name.as_str() == "check" && !function.parameters.is_empty() {
                        entry_point?
                    } else {
                        ""
                    };
                let is_callable = !argument.is_empty() || function.parameters.is_empty();
                is_callable.then(|| format!("{}({argument})", function.name))
            }
            Stmt::ClassDef(class)
                if class
                    .bases()
                    .iter()
                    .any(|base| self.source[base.range()].ends_with("TestCase")) =>
            {
                Some(format!("__case__({})", class.name))
            }
            _ => None,
        }
    }

    fn is_assertion(&self, statement: &Stmt) -> bool {
        let before = &self.source[..statement.start().into()];
        let starts_line = before
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|last| last == '\n');
        let callee = statement
            .as_expr_stmt()
            .and_then(|it| it.value.as_call_expr())
            .map(|call| &self.source[call.func.range()]);
        starts_line
            && (statement.is_assert_stmt()
                || callee.is_some_and(|callee| callee.contains("assert")))
    }

    fn wrap(&mut self, expression: &Expr, function: &str, visit: impl FnOnce(&mut Self)) {
        // The space is for `in[x]`, and at the start of a line it would be indentation.
        let start = expression.start().into();
        let space = if self.source[..start].ends_with(char::is_alphanumeric) { " " } else { "" };
        self.insertions.push((start, format!("{space}{function}(")));
        visit(self);
        self.insertions.push((expression.end().into(), ")".into()));
    }
}

impl<'a> Visitor<'a> for Marker<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let counts = self.counts;
        match statement {
            // These would exit, and the tests that they find are called anyway.
            Stmt::Expr(call)
                if ["unittest.main(", "pytest.main("]
                    .iter()
                    .any(|main| self.source[call.range].contains(main)) =>
            {
                return self.insertions.push((statement.start().into(), "False and ".into()));
            }
            Stmt::FunctionDef(function) => self.counts &= is_test(function),
            Stmt::Try(_) => self.counts = false,
            Stmt::With(with) => {
                self.counts &= !with
                    .items
                    .iter()
                    .any(|item| self.source[item.range].to_lowercase().contains("raises"));
            }
            _ if counts && self.is_assertion(statement) => {
                self.assertions.push(self.source[statement.range()].into());
                self.insertions.push((
                    statement.start().into(),
                    format!("with __test__({}): ", self.assertions.len()),
                ));
            }
            _ => {}
        }
        walk_stmt(self, statement);
        self.counts = counts;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let operands: Vec<&Expr> = match expression {
            Expr::FString(_) => return,
            Expr::Name(name) => return self.used.push(name.id.as_str()),
            Expr::Call(_) => {
                return self.wrap(expression, "__value__", |this| walk_expr(this, expression));
            }
            Expr::Compare(compare)
                if !compare.ops.iter().all(|op| matches!(op, CmpOp::Is | CmpOp::IsNot)) =>
            {
                [&*compare.left].into_iter().chain(&compare.comparators).collect()
            }
            Expr::BinOp(difference) if difference.op == Operator::Sub => {
                vec![&difference.left, &difference.right]
            }
            _ => return walk_expr(self, expression),
        };
        for operand in operands.into_iter().filter(|operand| !is_constant(operand)) {
            self.wrap(operand, "__operand__", |this| match operand {
                Expr::Call(_) => walk_expr(this, operand),
                _ => this.visit_expr(operand),
            });
        }
    }
}

fn is_constant(expression: &Expr) -> bool {
    match expression {
        Expr::List(list) => list.iter().all(is_constant),
        Expr::Tuple(tuple) => tuple.iter().all(is_constant),
        Expr::UnaryOp(signed) => is_constant(&signed.operand),
        other => other.is_literal_expr(),
    }
}
