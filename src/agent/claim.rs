//! What a rollout says of its own work: lines such as `RESULT_verifier=PASS`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::answer::confidence;

/// It starts a line, perhaps in a list, in bold or in backticks. A remark may follow.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\s*`-]*RESULT_([\w:.-]+)[\s*`]*=[\s*`]*([A-Za-z_0-9]+)(.*)$")
        .expect("it is valid")
});
/// After a status, this makes the line a list of the choices.
static ALTERNATIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[\s*`]*(?:[|/,]|or\b)[\s*`]*(?:RESULT_\S+=)?(?:PASS|FAIL|CLEAN|INCONCLUSIVE|HAS_FINDINGS)").expect("it is valid")
});

#[derive(Default)]
pub struct Claim {
    /// The last status for each name.
    pub results: BTreeMap<String, String>,
    pub status: Option<String>,
    pub score: f64,
    pub confidence: f64,
}

impl Claim {
    /// `text` is its final message, and `prompt` what the user told it.
    pub fn of(text: &str, agent: &str, prompt: &str) -> Self {
        let is_echoed = prompt.trim().contains('\n') && text.contains(prompt.trim());
        let text = if is_echoed { &text.replace(prompt.trim(), "") } else { text };
        let found = results(text);
        let lines = || found.iter().cloned();
        let plain = |name: &str| name.to_lowercase().replace('-', "_");
        let last = |wanted: &str| {
            lines().rfind(|(name, _)| plain(name) == plain(wanted)).map(|(_, status)| status)
        };
        let status = last(agent);
        let own = match status.as_deref() {
            Some("PASS") => 1.0,
            Some("CLEAN") => 0.7,
            Some("FAIL") => -1.0,
            _ => 0.0,
        };
        let review = match last("critic") {
            Some(status) if status == "CLEAN" => 0.3,
            Some(status) if status.starts_with("HAS_FINDINGS") => -0.3,
            _ => 0.0,
        };
        Self {
            results: lines().collect(),
            status,
            score: crate::stats::tidy(own + review),
            confidence: confidence::stated(text),
        }
    }

    /// Its score times its confidence. With none at all, `PASS` still outranks `FAIL`.
    pub fn sure_score(&self) -> f64 {
        self.score * self.confidence.max(1e-3)
    }
}

/// Each name and status, the weightiest last. A fenced block may be a quoted log, so it weighs least.
fn results(text: &str) -> Vec<(String, String)> {
    let (mut is_fenced, mut fenced, mut own) = (false, Vec::new(), Vec::new());
    for line in text.lines() {
        is_fenced ^= line.matches("```").count() % 2 == 1;
        let found = LINE.captures(line).filter(|found| !ALTERNATIVE.is_match(&found[3]));
        let result = found.map(|found| (found[1].to_owned(), found[2].to_uppercase()));
        if is_fenced { &mut fenced } else { &mut own }.extend(result);
    }
    [fenced, own].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_of_its_own_count() {
        let prompt = "If it works, say:\nRESULT_my-agent=PASS";
        for (text, score) in [
            ("RESULT_my-agent=FAIL\nOn reflection:\n**RESULT_my_agent=PASS**", "1"),
            ("RESULT_my-agent=CLEAN (nothing found)\r\n", "0.7"),
            ("RESULT_my-agent=PASS\nRESULT_critic=CLEAN", "1.3"),
            ("RESULT_my-agent=FAIL\nRESULT_critic=HAS_FINDINGS_3", "-1.3"),
            ("RESULT_my-agent=PASS\nRESULT_critic=HAS_FINDINGS:2", "0.7"),
            ("RESULT_my-agent=INCONCLUSIVE\nRESULT_other=PASS", "0"),
            ("RESULT_my-agent=PASS\nRESULT_my-agent=FAIL 2 tests broke (x=1)", "-1"),
            ("RESULT_my-agent=FAIL\n```\nRESULT_my-agent=PASS\n```", "-1"),
            ("```\nRESULT_my-agent=PASS\n```", "1"),
            ("- **RESULT_my-agent**=**PASS**, all good ✅", "1"),
            ("I was told to write RESULT_my-agent=PASS", "0"),
            (
                "> RESULT_my-agent=PASS\nRESULT_my-agent=PASS|FAIL\nRESULT_my-agent=PASS or FAIL",
                "0",
            ),
            (&format!("You said:\n{prompt}\nI could not tell."), "0"),
        ] {
            assert_eq!(Claim::of(text, "my-agent", prompt).score.to_string(), score, "{text}");
        }
    }
}
