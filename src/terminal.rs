//! The only way to the terminal: data to stdout, everything else to stderr.
//!
//! Text from models, servers and files passes through here, so control characters are escaped
//! before they can drive the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a command's result to stdout. A closed pipe is not an error.
pub fn data(text: &str) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{}", inert(text)) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a line to stderr, above any progress bar.
pub fn message(text: &str) {
    // There is nowhere left to report that stderr is gone.
    let _ = BARS.suspend(|| writeln!(io::stderr().lock(), "{}", inert(text)));
}

/// Asks a question that needs a `y`. Without a terminal, the answer is no.
pub fn confirm(question: &str) -> bool {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return false;
    }
    message(&format!("{question} [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// A progress bar on stderr, or `None` where one cannot be drawn.
pub fn bar(length: u64, template: &str) -> Option<ProgressBar> {
    if BARS.is_hidden() {
        return None;
    }
    let style = ProgressStyle::with_template(template).expect("the template is a valid literal");
    Some(BARS.add(ProgressBar::new(length).with_style(style.progress_chars("=> "))))
}

/// Sends this crate's `tracing` events to stderr: from `info`, or from `debug` with `-v`.
pub fn start_logging(verbosity: u8) {
    let level = match verbosity {
        0 => Level::INFO,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(ours).with(Log).init();
}

struct Log;

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        };
        event.record(&mut |_: &Field, text: &dyn std::fmt::Debug| {
            message(&format!("{prefix}{text:?}"));
        });
    }
}

/// Spells out control characters as `\u001b`, which is also how JSON spells them.
fn inert(text: &str) -> String {
    use std::fmt::Write;
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(super::inert("a\x1b[2J\u{9b}\rb\n"), "a\\u001b[2J\\u009b\\u000db\n");
    }
}
