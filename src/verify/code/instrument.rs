//! Python tests, rewritten so that the runner sees each assertion and each value.

use std::fmt::Write;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{CmpOp, Expr, Operator, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;

use crate::answer::code::python;

#[derive(Default)]
pub struct Instrumented {
    pub source: String,
    pub assertions: Vec<Assertion>,
    /// Whether it has any assertion, a test or not. Some tests only raise.
    pub asserts: bool,
}

/// One test.
pub struct Assertion {
    pub text: String,
    /// No branch or loop can pass it by, so it must be seen to run.
    pub is_required: bool,
}

/// Tests that are defined and never called are called at the end, `check` with the entry point.
pub fn tests(source: &str, entry_point: Option<&str>) -> Result<Instrumented, String> {
    python::parse(source, |parsed| {
        if let Some(error) = python::syntax_error(source, parsed) {
            return Err(format!("the tests have a syntax error in {error}"));
        }
        let mut marker = Marker { source, ..Marker::default() };
        marker.visit_body(parsed.suite());
        let calls: Vec<_> = parsed
            .suite()
            .iter()
            .filter_map(|statement| marker.call_of(statement, entry_point))
            .collect();
        let raises =
            marker.raises && !(calls.is_empty() && parsed.suite().iter().all(is_declaration));
        if !marker.found.asserts && !raises {
            return Err("the tests have no assertion".into());
        }
        // A stable sort keeps what opens first outermost.
        marker.insertions.sort_by_key(|(at, _)| *at);
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (at, text) in &marker.insertions {
            rewritten.extend([&source[copied..*at], text]);
            copied = *at;
        }
        let _ = write!(rewritten, "{}\n{}\n", &source[copied..], calls.join("\n"));
        Ok(Instrumented { source: rewritten, ..marker.found })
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

#[derive(Default)]
struct Marker<'a> {
    source: &'a str,
    insertions: Vec<(usize, String)>,
    found: Instrumented,
    raises: bool,
    /// The names that are read.
    used: Vec<&'a str>,
    place: Place,
}

/// What an assertion is where the visit has got to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    #[default]
    Required,
    Optional,
    /// In a helper or a `try`, others rely on its failing, so it is no test of its own.
    Inner,
}

impl Marker<'_> {
    fn call_of(&self, statement: &Stmt, entry_point: Option<&str>) -> Option<String> {
        match statement {
            Stmt::FunctionDef(function)
                if is_test(function) && !self.used.contains(&function.name.as_str()) =>
            {
                let needed = function
                    .parameters
                    .iter_non_variadic_params()
                    .filter(|it| it.default.is_none())
                    .count();
                match (function.name.as_str(), needed) {
                    (name, 0) => Some(format!("__await__({name}())")),
                    ("check", 1) => Some(format!("__await__(check({}))", entry_point?)),
                    _ => None,
                }
            }
            Stmt::ClassDef(class) => {
                let has_tests = class
                    .body
                    .iter()
                    .filter_map(Stmt::as_function_def_stmt)
                    .any(|it| it.name.starts_with("test"));
                has_tests.then(|| format!("__case__({})", class.name))
            }
            _ => None,
        }
    }

    fn mark_assertion(&mut self, statement: &Stmt) {
        let before = self.source[..statement.start().into()].trim_end_matches([' ', '\t']);
        self.found.asserts = true;
        if self.place == Place::Inner || !before.is_empty() && !before.ends_with('\n') {
            return self.insertions.push((statement.start().into(), "__test__.note(); ".into()));
        }
        let (text, is_required) =
            (self.source[statement.range()].into(), self.place == Place::Required);
        self.found.assertions.push(Assertion { text, is_required });
        self.insertions.push((
            statement.start().into(),
            format!("with __test__({}): ", self.found.assertions.len()),
        ));
    }

    /// Such as `self.assertEqual(…)`.
    fn is_assertion(&self, expression: &Expr) -> bool {
        expression
            .as_call_expr()
            .is_some_and(|call| self.source[call.func.range()].contains("assert"))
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
        let text = &self.source[statement.range()];
        let inside = match statement {
            // These would exit, and the tests that they find are called anyway.
            Stmt::Expr(_) if text.contains("unittest.main(") || text.contains("pytest.main(") => {
                return self.insertions.push((statement.start().into(), "False and ".into()));
            }
            Stmt::FunctionDef(function) if !is_test(function) => Place::Inner,
            Stmt::FunctionDef(_) if text.contains("skip") || text.contains("return") => {
                Place::Optional
            }
            Stmt::With(with)
                if with
                    .items
                    .iter()
                    .any(|item| self.source[item.range].to_lowercase().contains("raises")) =>
            {
                self.raises = true;
                Place::Inner
            }
            Stmt::Try(_) => Place::Inner,
            Stmt::If(_) | Stmt::For(_) | Stmt::While(_) | Stmt::Match(_) => Place::Optional,
            _ => Place::Required,
        };
        self.raises |=
            statement.is_raise_stmt() || statement.is_expr_stmt() && text.contains("exit(");
        if statement.is_assert_stmt()
            || statement.as_expr_stmt().is_some_and(|it| self.is_assertion(&it.value))
        {
            self.mark_assertion(statement);
        }
        let outside = self.place;
        self.place = outside.max(inside);
        walk_stmt(self, statement);
        self.place = outside;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let operands: Vec<&Expr> = match expression {
            Expr::FString(_) => return,
            Expr::Name(name) => {
                return self.used.extend(name.ctx.is_load().then_some(name.id.as_str()));
            }
            Expr::Call(call) if self.is_assertion(expression) => call
                .arguments
                .args
                .iter()
                .filter(|it| !it.is_starred_expr() && !it.is_generator_expr())
                .collect(),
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
