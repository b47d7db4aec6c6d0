//! A model's text for a page: its math as MathML, its code as code, and all the rest as it is.
//!
//! Nothing in the text can choose a tag, an attribute or a link.

use std::sync::LazyLock;

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use regex::Regex;

/// The converter recurses, so this bounds its depth.
const LONGEST_FORMULA: usize = 2000;
const STACK_BYTES: usize = 64 << 20;

/// A lone `$` opens math only before a non-space, and closes it only after one and before no digit,
/// which leaves prices alone.
static SPANS: LazyLock<Regex> = LazyLock::new(|| {
    let spans = [
        r"(?ms:^[ \t]*```[^\n`]*\n(?<block>.*?)(?:^[ \t]*```[ \t]*$|\z))\n?",
        r"`(?<code>[^`\n]+)`",
        r"\s*(?s:\$\$(?<dollars>.+?)\$\$|\\\[(?<brackets>.+?)\\\])\s*",
        r"(?s:\\\((?<parens>.+?)\\\))",
        r"\$(?<dollar>[^\s$](?:[^$\n]*[^\s$\\])?)\$(?-u:\B)",
        r"(?<bare>\\boxed\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})",
    ];
    Regex::new(&spans.join("|")).expect("it is valid")
});

/// MathML that only lays things out. The converter can also write links and styles, which are not.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let style = r#"style="(?:[a-z-]+: ?[-a-z0-9.# ]+; ?)*(?:[a-z-]+: ?[-a-z0-9.# ]+)?""#;
    let names = "class|display|displaystyle|scriptlevel|mathvariant|stretchy|symmetric|largeop|movablelimits|accent|accentunder|form|\
                 lspace|rspace|minsize|maxsize|linethickness|width|height|depth|columnspan|rowspan|notation";
    let tags = "math|mrow|mi|mn|mo|mtext|mspace|mfrac|msqrt|mroot|msub|msup|msubsup|munder|mover|munderover|mmultiscripts|mprescripts|\
                mtable|mtr|mtd|mpadded|mphantom|mstyle|menclose";
    Regex::new(&format!(r#"^(?:[^<]|</?(?:{tags})(?: (?:{style}|(?:{names})="[-\w. %]*"))*/?>)*$"#))
        .expect("it is valid")
});

pub struct Renderer(LatexToMathML);

impl Renderer {
    pub fn new() -> Self {
        // The style sheet turns this colour into a frame.
        let macros = ["boxed", "fbox"].map(|name| (name.into(), r"{\color{teal}#1}".into()));
        let config = MathCoreConfig { macros: macros.into(), ..MathCoreConfig::default() };
        Self(LatexToMathML::new(config).expect("the macros are valid"))
    }

    pub fn html(&self, text: &str) -> String {
        let (mut html, mut end) = (String::new(), 0);
        for found in SPANS.captures_iter(text) {
            let (span, part) =
                (found.get_match(), |name| found.name(name).map(|part| part.as_str()));
            let block =
                part("dollars").or(part("brackets")).map(|latex| (latex, MathDisplay::Block));
            let inline = part("parens")
                .or(part("dollar"))
                .or(part("bare"))
                .map(|latex| (latex, MathDisplay::Inline));
            let rendered = match (part("block"), part("code")) {
                (Some(code), _) => Some(format!("<pre>{}</pre>", escaped(code))),
                (_, Some(code)) => Some(format!("<code>{}</code>", escaped(code))),
                _ => block.or(inline).and_then(|(latex, display)| self.math(latex, display)),
            };
            if let Some(rendered) = rendered {
                html.extend([escaped(&text[end..span.start()]), rendered]);
                end = span.end();
            }
        }
        html + &escaped(&text[end..])
    }

    fn math(&self, latex: &str, display: MathDisplay) -> Option<String> {
        let convert = || self.0.convert_with_local_state(latex, display).ok();
        let converted = (latex.len() <= LONGEST_FORMULA)
            .then(|| stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, convert))??;
        Some(converted.mathml).filter(|mathml| HARMLESS.is_match(mathml))
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn math_and_code_are_set_and_prices_are_not() {
        let html = |text| Renderer::new().html(text);
        for text in [
            r"$x^2$",
            r"\(a<b\)",
            r"\[\frac12\]",
            r"$$\begin{pmatrix}1\\2\end{pmatrix}$$",
            r"\boxed{\frac{1}{2}}",
            r"\[\begin{aligned}a&=\sqrt{2}\\&=\text{b}\end{aligned}\]",
        ] {
            assert!(html(text).starts_with("<math"), "{text}: {}", html(text));
        }
        assert_eq!(html("It costs $5, or $6 and $7-$8."), "It costs $5, or $6 and $7-$8.");
        assert_eq!(
            html("Use `a<b`:\n```c\n$x$ & y\n```\nDone."),
            "Use <code>a&lt;b</code>:\n<pre>$x$ &amp; y\n</pre>Done."
        );
    }

    #[test]
    fn no_text_becomes_a_tag_or_a_link() {
        let deep = format!("${}$", "{".repeat(LONGEST_FORMULA));
        for text in [
            "<script>x</script>",
            r"$\text{<img src=x>}$",
            r"$\href{http://x}{y}$",
            r"$\operatorname{<img>}$",
            r#"$\color{"><img>}x$"#,
            "[a](http://x)",
            &deep,
        ] {
            let html = Renderer::new().html(text);
            assert!(
                !["<script", "<img", "<a", "href="].iter().any(|it| html.contains(it)),
                "{html}"
            );
        }
    }
}
