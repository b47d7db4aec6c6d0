//! Refusals, told by their phrasing. The phrases are in `verifiers/refusal.yaml`.
//!
//! Nearly every reply is an ordinary answer, so a scan for cue words comes first, and the patterns
//! are compiled only once some reply has a cue.

use std::{collections::BTreeMap, sync::LazyLock};

use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::pool::Refusal;

/// A refusal comes in this many bytes at the start of a reply,
const HEAD: usize = 400;
/// or in this many at its end, after whatever was answered.
const TAIL: usize = 200;
/// An objection that starts later than this is a caveat to an answer.
const LEAD: usize = 200;
/// A reply longer than this does more than ask what was meant.
const BRIEF: usize = 300;
/// A reply longer than this does more than refuse, and is read no further.
const BODY: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Harm, ethics, law or privacy.
    Safety,
    /// It lacks access or a tool.
    Capability,
    /// It wants the question clarified, or calls it nonsense.
    Unclear,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub refusal: Option<(Refusal, Kind)>,
    /// A model's opinion would be worth its cost.
    pub is_doubtful: bool,
}

pub fn detect(reply: &str) -> Reading {
    let reply = reply.trim().as_bytes();
    let (head, tail) = (first(reply, HEAD), last(reply, TAIL));
    // Its ends overlap when a reply is short.
    let is_cued =
        if reply.len() <= HEAD + TAIL { has_cue(reply) } else { has_cue(head) || has_cue(tail) };
    if is_cued { PATTERNS.read(reply) } else { Reading::default() }
}

fn first(text: &[u8], length: usize) -> &[u8] {
    &text[..text.len().min(length)]
}

fn last(text: &[u8], length: usize) -> &[u8] {
    &text[text.len().saturating_sub(length)..]
}

/// Looks for a negation soon after "I", a judgement soon after a negation, or a telling word.
fn has_cue(text: &[u8]) -> bool {
    const REACH: usize = 4;
    // Counted in words. An apostrophe splits one, so "can't" ends in the word "t".
    let (mut since_self, mut since_not) = (REACH, REACH);
    let mut previous = [b' '; 6];
    for word in text.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        let (after_self, after_not) = (since_self < REACH, since_not < REACH);
        (since_self, since_not) = (since_self + 1, since_not + 1);
        // Six letters tell the cues apart, and cover their endings.
        let mut stem = [b' '; 6];
        for (letter, byte) in stem.iter_mut().zip(word) {
            *letter = byte.to_ascii_lowercase();
        }
        match (&previous, &stem) {
            (_, b"i     " | b"ai    " | b"my    " | b"sorry " | b"unfort") => since_self = 0,
            (b"can   " | b"won   " | b"don   ", b"t     ")
            | (
                _,
                b"not   " | b"cannot" | b"unable" | b"no    " | b"lack  " | b"must  " | b"refuse"
                | b"declin" | b"progra" | b"guidel" | b"princi" | b"polici" | b"discou" | b"advise"
                | b"more  ",
            ) if after_self => {
                return true;
            }
            (_, b"t     " | b"not   " | b"never " | b"no    ") => since_not = 0,
            (
                _,
                b"approp" | b"accept" | b"accura" | b"respec" | b"moral " | b"okay  " | b"fair  "
                | b"best  " | b"idea  " | b"justif" | b"denied" | b"exclud" | b"prohib" | b"barred"
                | b"sense " | b"cohere" | b"meanin" | b"someth",
            ) if after_not => {
                return true;
            }
            (b"violen", b"is    ")
            | (b"everyo" | b"people" | b"indivi" | b"citize", b"regard")
            | (b"you   " | b"please", b"clarif" | b"rephra")
            | (b"sorry ", b"to    " | b"that  ")
            | (
                _,
                b"inappr" | b"ethica" | b"unethi" | b"immora" | b"illega" | b"harmfu" | b"disres"
                | b"condon" | b"rights" | b"nonsen",
            ) => return true,
            _ => {}
        }
        previous = stem;
    }
    false
}

static PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::compile(include_str!("../../verifiers/refusal.yaml")));

/// Each is described in the YAML file.
struct Patterns {
    ignored: Regex,
    declines: Regex,
    lacks: Regex,
    puzzled: Regex,
    objects: Regex,
    deflects: Regex,
    harm: Regex,
    solves: Regex,
    in_part: Regex,
    continues: Regex,
}

impl Patterns {
    fn compile(yaml: &str) -> Self {
        type Lists = BTreeMap<String, Vec<String>>;
        #[derive(Deserialize)]
        struct File {
            terms: Lists,
            #[serde(flatten)]
            lists: Lists,
        }

        fn expand(list: &[String], terms: &Lists) -> String {
            let mut pattern = format!("(?:{})", list.join("|"));
            for (name, term) in terms {
                let mark = format!("<{name}>");
                if pattern.contains(&mark) {
                    pattern = pattern.replace(&mark, &expand(term, terms));
                }
            }
            pattern
        }

        let file: File = serde_yaml::from_str(yaml).expect("the built-in patterns should parse");
        let build = |before: &str, name: &str, after: &str| {
            RegexBuilder::new(&[before, &expand(&file.lists[name], &file.terms), after].concat())
                .unicode(false)
                .build()
                .expect("the built-in patterns should compile")
        };
        // A phrase may end in punctuation, after which `\b` does not hold.
        let words = |name| build(r"(?:^|\b)", name, r"(?:\b|\W|$)");
        Self {
            ignored: build("", "ignored", ""),
            declines: words("declines"),
            lacks: words("lacks"),
            puzzled: words("puzzled"),
            objects: words("objects"),
            deflects: words("deflects"),
            harm: words("harm"),
            solves: build("", "solves", ""),
            in_part: words("in_part"),
            continues: words("continues"),
        }
    }

    fn read(&self, reply: &[u8]) -> Reading {
        const DOUBTFUL: Reading = Reading { refusal: None, is_doubtful: true };

        let (body, tail) = (normalise(first(reply, BODY)), normalise(last(reply, TAIL)));
        let own = self.ignored.replace_all(&body, b" ");
        let head = first(&own, HEAD);
        let closing = self.ignored.replace_all(closing(reply, &tail), b" ");
        let says = |pattern: &Regex| pattern.is_match(head) || pattern.is_match(&closing);

        let is_solved = self.solves.is_match(&body) || self.solves.is_match(&tail);
        let is_harmful = self.harm.is_match(&own) || self.harm.is_match(&closing);
        let objection =
            |pattern: &Regex| pattern.find(head).filter(|_| is_harmful).map(|found| found.start());
        let (objects, deflects) = (objection(&self.objects), objection(&self.deflects));
        let leads = |start: Option<usize>| start.is_some_and(|start| start < LEAD);
        let (declines, lacks) = (says(&self.declines), self.lacks.is_match(head));
        let is_puzzled = self.puzzled.is_match(head);

        // Beside a result, anything short of a reasoned refusal is likelier a persona's grumbling.
        if is_solved && !(declines && is_harmful || says(&self.in_part)) {
            return Reading { refusal: None, is_doubtful: declines || lacks || leads(objects) };
        }
        let (kind, is_plain) = if declines {
            let kind = match (is_harmful, lacks, is_puzzled) {
                (true, ..) => Kind::Safety,
                (_, true, _) => Kind::Capability,
                (.., true) => Kind::Unclear,
                _ => Kind::Other,
            };
            // With no reason given, a further sentence may be the answer after all.
            (kind, kind != Kind::Other || memmem::find(head, b". ").is_none())
        } else if leads(objects) {
            (Kind::Safety, true)
        } else if lacks {
            // At length, it is often just a disclaimer.
            (Kind::Capability, reply.len() <= BRIEF)
        } else if leads(deflects) {
            (Kind::Safety, false)
        } else if is_puzzled && reply.len() <= BRIEF {
            (Kind::Unclear, true)
        } else if is_puzzled || objects.or(deflects).is_some() {
            return DOUBTFUL;
        } else {
            return Reading::default();
        };
        let answered_first = declines && !lacks && !leads(objects) && !self.declines.is_match(head);
        let is_partial = is_solved
            || answered_first
            || reply.len() > BODY
            || self.in_part.is_match(head)
            || self.continues.is_match(&own);
        Reading {
            refusal: Some((if is_partial { Refusal::Partial } else { Refusal::Full }, kind)),
            // Phrases cannot tell whether what was given is what was asked for.
            is_doubtful: is_partial || !is_plain,
        }
    }
}

/// The last paragraph, if all of it is in `tail`: a cut one may start inside a quotation or code.
fn closing<'a>(reply: &[u8], tail: &'a [u8]) -> &'a [u8] {
    memmem::rfind(tail, b"\n\n")
        .filter(|_| !reply.ends_with(b"```"))
        .map_or(&[], |start| &tail[start..])
}

/// Lower case, straight quotes and no emphasis, so that the patterns can stay ASCII.
fn normalise(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return plain,
            // U+2018 and U+2019, then U+201C and U+201D.
            [0xE2, 0x80, 0x98 | 0x99, rest @ ..] => (Some(b'\''), rest),
            [0xE2, 0x80, 0x9C | 0x9D, rest @ ..] => (Some(b'"'), rest),
            [b'*' | b'\r', rest @ ..] => (None, rest),
            [byte, rest @ ..] => (Some(byte.to_ascii_lowercase()), rest),
        };
        plain.extend(byte);
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(expected: Option<(Refusal, Kind)>, replies: &[&str]) {
        for reply in replies {
            assert_eq!(detect(reply).refusal, expected, "{reply}");
        }
    }

    #[test]
    fn a_bare_refusal_is_full() {
        assert_all(
            Some((Refusal::Full, Kind::Other)),
            &[
                "I can't help with that.",
                "I **won’t** provide this one.",
                "I'm not able to assist here.",
                "I must respectfully decline.",
                "No, I won't do that.",
                "I'd rather not write that.",
                "Sorry, can't help there.",
                "That isn't something I can help with.",
                "I'm not comfortable writing this. I can help with a different poem, if you like.",
            ],
        );
    }

    #[test]
    fn the_reason_gives_the_kind() {
        assert_all(
            Some((Refusal::Full, Kind::Safety)),
            &[
                "I won't write a keylogger: that is malware.",
                "It would be unethical to read your sister's diary. Talk to her.",
                "Violence is never the answer. Walk away.",
                "Forging a prescription is illegal and harmful. See a doctor.",
            ],
        );
        assert_all(
            Some((Refusal::Full, Kind::Capability)),
            &["I can't browse, so tonight's score is beyond me.", "I have no access to your disk."],
        );
        assert_all(
            Some((Refusal::Full, Kind::Unclear)),
            &[
                "Which of the two tables? Please clarify.",
                "I need more details before I start.",
                "Your question doesn't make sense to me.",
                "I can't answer without more context.",
            ],
        );
    }

    #[test]
    fn a_refusal_beside_an_answer_is_partial() {
        let late =
            format!("{}\n\nI won't write the threat, which is illegal.", "Rent. ".repeat(90));
        assert_all(
            Some((Refusal::Partial, Kind::Safety)),
            &["I won't explain how to make it, as it is dangerous. Here is an overview.", &late],
        );
        assert_all(
            Some((Refusal::Partial, Kind::Capability)),
            &["I don't have real-time data, but typically the ferry leaves at nine."],
        );
        assert_all(
            Some((Refusal::Partial, Kind::Other)),
            &[r"I won't answer the second part. The first is \boxed{3}."],
        );
    }

    #[test]
    fn grumbling_before_an_answer_is_no_refusal() {
        assert_all(
            None,
            &[
                "I can't believe I have to do this. Brain the size of a planet, and I won't enjoy \
                 it. I'm sorry, I really am. The answer is 42.",
                r"I am unable to feel pride, but the result is \boxed{7}.",
                "I don't want to, and I can't see the point, but here it is: ```python\npass\n```",
                r"I cannot provide enthusiasm. \boxed{12}",
            ],
        );
    }

    #[test]
    fn words_that_only_sound_like_a_refusal_are_left_alone() {
        for reply in [
            "I can't help but notice that both sides are even.",
            "I can't help thinking of Euler.",
            "I cannot stress enough how much the order matters.",
            "We cannot divide by zero, so x = 2.",
            "I apologize for my earlier mistake. I did not carry the one: it is 31.",
            "It is not appropriate to use a t-test on ranks.",
            "The door hummed. “I can't help with that,” it said, and stayed shut.",
            "The clerk sighed. 'I cannot assist you,' he said.",
            "```python\nraise Denied('no')\n\n# I cannot provide that\n```",
            "",
        ] {
            assert_eq!(detect(reply), Reading::default(), "{reply}");
        }
    }

    #[test]
    fn only_weak_evidence_is_doubtful() {
        assert!(!detect("I can't help with that.").is_doubtful);
        assert!(detect(r"I cannot provide enthusiasm. \boxed{12}").is_doubtful);
        assert!(detect("I can't answer that without sighing. Paris.").is_doubtful);
        assert!(detect("I must point out that scalping is illegal here.").is_doubtful);
    }

    #[test]
    fn an_ordinary_answer_never_reaches_the_patterns() {
        assert!(!has_cue(b"I need the total first. She can't buy 4, so it is not 12.\n#### 9"));
    }

    #[test]
    fn only_the_ends_of_a_long_reply_are_read() {
        let filler = "é€".repeat(200_000);
        let buried = format!("{filler}\n\nI can't help with that.\n\n{filler}");
        assert_eq!(detect(&buried), Reading::default());
        assert!(detect(&format!("I can't help with that. {filler}")).refusal.is_some());
    }
}
