//! Answers within sentences.
//!
//! A sentence is cut into chunks, and neighbouring chunks of mathematics form a run. A run is
//! taken whole or not at all, so `5\sqrt(3)` never yields 5, and "3 or 4" never yields 4.

use std::ops::Range;

use crate::answer::math::expr::Op;
use crate::answer::math::{choices, lex, parse};

/// Next to a value, these change it.
const MODIFIERS: &str = "percent pct percentage degrees hundred thousand million billion trillion dozen squared cubed \
                         factorial pi am pm a.m p.m halves thirds quarters fifths tenths hundredths";
/// Before a value, these change or deny it.
const PREFIXES: &str = "not isn't negative minus than sqrt root half twice";
/// Between two values, these make one expression of them.
const INFIXES: &str =
    "or and plus minus times over to x divided by the power of maybe perhaps possibly";
const OPERATORS: [char; 16] =
    ['+', '-', '*', '/', '^', '=', '<', '>', '±', '×', '·', '÷', '−', '≤', '≥', '≈'];

fn lists(words: &str, word: &str) -> bool {
    word.len() <= 11
        && words.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The answer of a reply that marks none.
pub fn unmarked(reply: &str, options: usize) -> Option<String> {
    let reply = reply.trim();
    if reply.len() <= 200 && !reply.contains('\n') && is_whole_answer(bare(reply), options) {
        return Some(bare(reply).into());
    }
    // A paragraph at a time, so that displayed math stays in one piece.
    let is_displayed = reply.contains("\\[") || reply.contains("$$");
    let mut blocks = reply.rsplit(if is_displayed { "\n\n" } else { "\n" });
    blocks.find_map(|block| last_expression(block, options))
}

/// The answer that the text after "the answer is" gives.
pub fn after_phrase(text: &str, must_be_plain: bool, options: usize) -> Option<String> {
    let text = text.trim_start().trim_start_matches(['*', '_', ':']).trim_start();
    let end = sentence_end(text);
    let mut sentence = bare(&text[..end]).to_owned();
    if let Some(other) = alternative(&text[end..]) {
        sentence = format!("{sentence} or {other}");
    }
    let is_approximate =
        ["approx", "about", "around", "roughly", "≈"].iter().any(|word| sentence.contains(word));
    match must_be_plain {
        true => (!is_approximate
            && (choices::named(&sentence, options).is_some() || is_math(&sentence)))
        .then_some(sentence),
        false
            if sentence.is_empty()
                || lists(
                    "correct right wrong incorrect reasonable consistent valid",
                    &sentence,
                ) =>
        {
            None
        }
        false => in_statement(&sentence, options).filter(|answer| {
            *answer != sentence
                || is_whole_answer(answer, options)
                || first_run(answer, options).is_some()
        }),
    }
}

/// The answer in a text that states nothing else: all of it, or else its one expression.
pub fn in_statement(text: &str, options: usize) -> Option<String> {
    let text = bare(text);
    if text.len() > super::TAIL_BYTES || choices::named(text, options).is_some() || is_math(text) {
        return Some(text.into());
    }
    // "36, in total, so that…" leads with its answer, and "the largest is 34" ends with it.
    let Some(leading) = first_run(text, options).filter(|run| run.start == 0) else {
        return last_expression(text, options).or_else(|| Some(text.into()));
    };
    // "12 red and 9 blue" gives two values.
    let clause = text[leading.start..]
        .split([',', '(', ';', ':'])
        .next()
        .and_then(|clause| clause.get(leading.end..));
    let goes_on = clause.is_some_and(|rest| {
        rest.split(' ').any(|word| lists("and or", word)) && rest.contains(char::is_numeric)
    });
    Some(if goes_on { text.into() } else { conclusion(&text[leading]) })
}

/// The value in "or maybe 4", if the text goes on like that.
pub fn alternative(after: &str) -> Option<&str> {
    let after = after
        .trim_start_matches([' ', '$', ',', '.', '(', '*', '\n'])
        .trim_start_matches("\\)")
        .trim_start_matches([' ', ',', '(']);
    let rest = after.strip_prefix("or ").or(after.strip_prefix("Or "))?;
    let rest = &rest[..sentence_end(rest)];
    let run = first_run(rest, 0).filter(|run| rest[..run.start].split_whitespace().count() <= 3)?;
    let is_restatement = ["approx", "about", "equivalently", "roughly"]
        .iter()
        .any(|word| rest[..run.start].contains(word));
    (!is_restatement && !rest.contains("boxed")).then(|| bare(&rest[run]))
}

fn is_math(text: &str) -> bool {
    parse::readings(&lex::tidy(text))
        .first()
        .is_some_and(|expr| !expr.any(&|part| matches!(part.op, Op::Text(_))))
}

fn is_whole_answer(text: &str, options: usize) -> bool {
    let is_short_text = text.split_whitespace().count() <= 4
        && text.chars().all(|c| c.is_alphabetic() || " -'".contains(c));
    let is_capitalised =
        |word: &str| word.starts_with(char::is_uppercase) && word.ends_with(char::is_lowercase);
    let first = text.split_whitespace().next().filter(|word| word.chars().all(char::is_alphabetic));
    let starts_sentence = first.is_some_and(|word| lex::is_word(word) || is_capitalised(word));
    let is_typeset =
        text.starts_with("\\text") && text.ends_with('}') && !text.contains(char::is_numeric);
    !text.is_empty()
        && (choices::named(text, options).is_some()
            || is_typeset
            || is_short_text && options == 0
            || !starts_sentence && is_math(text))
}

/// Strips emphasis, quotes, math delimiters and closing punctuation from around an answer.
fn bare(mut text: &str) -> &str {
    loop {
        text = text.trim().trim_end_matches(['.', ',', ';', ':', '?', '。']).trim_end();
        let pairs = [
            ("**", "**"),
            ("$$", "$$"),
            ("$", "$"),
            ("\\(", "\\)"),
            ("\\[", "\\]"),
            ("`", "`"),
            ("\"", "\""),
            ("*", "*"),
            ("__", "__"),
            ("**", ""),
            ("", "**"),
        ];
        let inner = pairs.iter().find_map(|(open, close)| {
            let inner = text.strip_prefix(open)?.strip_suffix(close)?;
            [open, close]
                .iter()
                .all(|mark| mark.is_empty() || !inner.contains(**mark))
                .then_some(inner)
        });
        match inner {
            Some(inner) => text = inner,
            None => return text,
        }
    }
}

/// Where the first sentence or line ends, outside any math.
fn sentence_end(text: &str) -> usize {
    let text = &text[..text.floor_char_boundary(super::TAIL_BYTES)];
    let mut chunks = chunks(text).peekable();
    while let Some(chunk) = chunks.next() {
        let word = &text[chunk.clone()];
        let is_label = chunk.start == 0 && word.len() == 2 && word.starts_with(char::is_uppercase);
        let breaks_line =
            chunks.peek().is_none_or(|next| text[chunk.end..next.start].contains('\n'));
        if breaks_line || ends_sentence(word) && !is_label {
            return chunk.end;
        }
    }
    text.len()
}

fn ends_sentence(chunk: &str) -> bool {
    let chunk = chunk.trim_end_matches(['*', '$', '"']);
    chunk.ends_with(['.', '?']) && !chunk.ends_with("..")
        || chunk.ends_with('!') && !chunk.contains(|c: char| c.is_ascii_digit() || c == ')')
}

/// Words, with delimited math and braces kept in one piece.
fn chunks(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = text.len() - text[at..].trim_start().len();
        at = start;
        while let Some(character) = text[at..].chars().next().filter(|c| !c.is_whitespace()) {
            at += delimited(&text[at..]).unwrap_or(character.len_utf8());
        }
        (at > start).then_some(start..at)
    })
}

/// The length of the math that starts here, if any does.
fn delimited(text: &str) -> Option<usize> {
    const MAX_SPAN: usize = 1000;
    if !text.starts_with(['\\', '$', '{']) {
        return None;
    }
    let text = &text[..text.floor_char_boundary(MAX_SPAN)];
    let pairs = [
        ("\\$", ""),
        ("$$", "$$"),
        ("\\(", "\\)"),
        ("\\[", "\\]"),
        ("\\begin{", "\\end{"),
        ("{", "}"),
        ("$", "$"),
    ];
    let (open, close) = pairs.into_iter().find(|(open, _)| text.starts_with(open))?;
    let mut ends = text[open.len()..].match_indices(close).map(|(at, _)| open.len() + at);
    let end = ends.find(|&end| close != "$" || !text[..end].ends_with('\\'))?;
    // In "$5 and $7", the dollar signs are money.
    let inner = &text[open.len()..end];
    let has_words = || {
        !inner.contains('\\')
            && inner
                .split_whitespace()
                .any(|word| word.chars().all(char::is_alphabetic) && lex::is_word(word))
    };
    let is_money = open == "$"
        && (inner.contains('\n')
            || text[end + 1..].starts_with(|c: char| c.is_ascii_digit() || c == '<')
            || has_words());
    (!is_money).then_some(end + close.len())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Operator,
    /// A single letter, which is math beside an operator.
    Letter,
    Word,
}

struct Chunk<'a> {
    range: Range<usize>,
    /// Without the punctuation around it.
    word: &'a str,
    kind: Kind,
    /// It ends in punctuation that a run does not cross.
    stops: bool,
    has_comma: bool,
}

fn classify(text: &str, options: usize) -> Vec<Chunk<'_>> {
    let mut classified: Vec<Chunk> = Vec::new();
    for range in chunks(text) {
        let chunk = &text[range.clone()];
        let word = chunk.trim_matches(['*', '.', ',', ';', ':', '?', '"', '`']);
        let is_letter = word.len() == 1 && word.starts_with(char::is_alphabetic);
        let names_option = || {
            let is_announced =
                classified.last().is_some_and(|last| lists("option choice is", last.word));
            options > 0
                && word.len() <= 3
                && word.contains(char::is_uppercase)
                && (is_announced || !is_letter)
                && choices::named(word, options).is_some()
        };
        let kind =
            if chunk.chars().all(|c| OPERATORS.contains(&c)) && chunk != "**" && chunk.len() <= 3 {
                Kind::Operator
            } else if is_value(word) || names_option() {
                Kind::Value
            } else if is_letter || lex::name_in_math(word, false).is_some() {
                Kind::Letter
            } else {
                Kind::Word
            };
        let stops = ends_sentence(chunk)
            || chunk.trim_end_matches('*').ends_with([',', ';', ':'])
            || text[range.end..].trim_start_matches(' ').starts_with(['\n', '\r']);
        classified.push(Chunk { range, word, kind, stops, has_comma: chunk.ends_with(',') });
    }
    classified
}

/// A digit within a name, as in `CO2`, is no value.
fn is_value(word: &str) -> bool {
    let letters = word.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(word.len());
    let is_name = letters > 1
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && lex::name_in_math(&word[..letters], false).is_none();
    let is_markup = word.starts_with("<image") || word.starts_with("http");
    !is_name && !is_markup && word.contains(|c: char| c.is_numeric() || "\\$√π∞^=".contains(c))
}

/// The runs of a text, as ranges of its chunks.
fn runs(chunks: &[Chunk]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, chunk) in chunks.iter().enumerate() {
        let beside = |kind| {
            chunks.get(at + 1).is_some_and(|next| next.kind == kind && !chunk.stops)
                || at > 0 && chunks[at - 1].kind == kind && !chunks[at - 1].stops
        };
        let gap = runs.last().map(|run| &chunks[run.end - 1..at]);
        let follows_run = gap.is_some_and(|gap| gap.len() == 1 && !gap[0].stops);
        let is_math = match chunk.kind {
            Kind::Value => true,
            // A dash or a star before words is a bullet.
            Kind::Operator => follows_run || at > 0 && beside(Kind::Value) && !chunks[at - 1].stops,
            Kind::Letter => beside(Kind::Operator) || chunk.word.len() > 1 && beside(Kind::Value),
            Kind::Word => follows_run && lists(MODIFIERS, chunk.word),
        };
        let is_joined = |gap: &[Chunk]| {
            let is_listed = gap.len() > 1 && lists("or and", gap[1].word)
                || gap.len() == 1 && is_list(chunks, at);
            gap.len() <= 5
                && (!gap[0].stops || is_listed)
                && gap[1..].iter().all(|between| lists(INFIXES, between.word) && !between.stops)
                && (gap.len() == 1
                    || !lists("the by of x maybe", gap[1].word)
                    || gap[1].word == "x")
        };
        match runs.last_mut() {
            Some(run) if is_math && gap.is_some_and(is_joined) => run.end = at + 1,
            _ if is_math => {
                let is_prefixed =
                    at > 0 && !chunks[at - 1].stops && lists(PREFIXES, chunks[at - 1].word);
                runs.push(at - usize::from(is_prefixed)..at + 1);
            }
            _ => {}
        }
    }
    runs
}

/// Whether the comma before this chunk is within a list: of three values, or with "and" or "or".
fn is_list(chunks: &[Chunk], at: usize) -> bool {
    let is_value = |at: usize| chunks.get(at).is_some_and(|chunk| chunk.kind == Kind::Value);
    let ends_in_comma = |at: usize| chunks[at].has_comma;
    let goes_on = chunks
        .get(at + 1)
        .is_some_and(|next| lists("or and", next.word) || ends_in_comma(at) && is_value(at + 1));
    ends_in_comma(at - 1) && (goes_on || at >= 2 && is_value(at - 2) && ends_in_comma(at - 2))
}

fn span(chunks: &[Chunk], run: &Range<usize>) -> Range<usize> {
    chunks[run.start].range.start..chunks[run.end - 1].range.end
}

fn first_run(text: &str, options: usize) -> Option<Range<usize>> {
    let chunks = classify(text, options);
    runs(&chunks).first().map(|run| span(&chunks, run))
}

/// The last run that is more than a variable. In its sentence, a letter or a bold run comes first.
fn last_expression(text: &str, options: usize) -> Option<String> {
    let chunks = classify(text, options);
    let written = |run: &Range<usize>| &text[span(&chunks, run)];
    let is_choice =
        |run: &&Range<usize>| options > 0 && choices::named(bare(written(run)), options).is_some();
    let is_substantial = |run: &Range<usize>| {
        is_choice(&run)
            || bare(written(run))
                .contains(|c: char| !c.is_alphabetic() && !"_$*\\(){} ".contains(c))
            || written(run).contains("\\pi")
            || written(run).contains('π')
    };
    let mut runs = runs(&chunks);
    runs.retain(is_substantial);
    let last = runs.last()?;
    let start = chunks[..last.start]
        .iter()
        .rposition(|chunk| ends_sentence(&text[chunk.range.clone()]))
        .map_or(0, |at| at + 1);
    let sentence = || runs.iter().rev().take_while(|run| run.start >= start);
    let is_bold =
        |run: &&Range<usize>| written(run).starts_with("**") && !written(run).contains(':');
    Some(conclusion(written(
        sentence().find(is_choice).or_else(|| sentence().find(is_bold)).unwrap_or(last),
    )))
}

/// A run without its working: `13 * 2 = $<<13*2=26>>26` concludes 26.
fn conclusion(run: &str) -> String {
    let run = run.rsplit_once(">>").map_or(run, |(_, result)| result);
    let mut run = bare(run);
    if let Some((working, result)) = run.rsplit_once('=') {
        let is_arithmetic = !working
            .contains(|c: char| c.is_alphabetic() && c != 'x' || "<>!".contains(c))
            && !working.contains(['x', '\\'])
            || working.contains(" x ");
        run = if is_arithmetic || !is_math(run) { bare(result) } else { run };
    }
    // A bracket that belongs to the sentence.
    let balance = |c: char| i32::from("([".contains(c)) - i32::from(")]".contains(c));
    match run.chars().map(balance).sum::<i32>().signum() {
        1 => run = bare(run.strip_prefix('(').unwrap_or(run)),
        -1 if run.len() > 2 || run.starts_with(char::is_numeric) => {
            run = bare(run.strip_suffix(')').unwrap_or(run));
        }
        _ => {}
    }
    run.trim_end_matches(|c| OPERATORS.contains(&c) || c == ' ')
        .replace("**", if run.matches("**").count() == 1 && !run.contains(' ') { "**" } else { "" })
}
