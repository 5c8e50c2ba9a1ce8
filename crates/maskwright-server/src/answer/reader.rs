//! Splits an answer, token by token, into thinking, content and calls.
//!
//! The grammar has already shaped the text, so nothing here can fail.

use crate::constraint::Think;

/// An answer is cut after this many calls.
const MOST_CALLS: usize = 64;
/// A model may mean to make a call again. When this many calls are repeats, it is looping.
const LOOP_REPEATS: usize = 5;

/// The next piece of an answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Delta {
    Reasoning(String),
    Text(String),
    /// A call to the tool of this name begins.
    Call(String),
    Arguments(String),
}

/// What to look for in the answers to one request.
#[derive(Clone, Default)]
pub(super) struct Signs {
    pub(super) think: Option<Think>,
    pub(super) starts_thinking: bool,
    /// Whether nothing but calls follows the thinking.
    pub(super) only_calls: bool,
    pub(super) opening_token: Option<u32>,
    pub(super) opening_text: Option<&'static str>,
    /// Each tool's text up to its arguments, and its name. The arguments of a nameless one are content.
    pub(super) heads: Vec<(String, Option<String>)>,
    /// Texts that end the answer. There are none unless the content is free.
    pub(super) stop: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Thinking {
        has_begun: bool,
    },
    /// This many bytes are left of the gap after the thinking.
    Gap(usize),
    Text,
    BeforeArguments,
    Arguments {
        tool: usize,
        depth: usize,
        place: Place,
        is_new: bool,
    },
    Ended {
        is_cut: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    String,
    Escape,
}

pub(super) struct Reader {
    signs: Signs,
    state: State,
    /// Text whose meaning depends on what follows.
    held: String,
    /// From the first repeat on, they are held back until the answer shows whether it is a loop.
    calls: Vec<Call>,
    deltas: Vec<Delta>,
}

struct Call {
    tool: usize,
    arguments: String,
    is_repeat: bool,
}

impl Signs {
    fn after_thinking(&self) -> State {
        if self.only_calls { State::BeforeArguments } else { State::Text }
    }
}

impl Reader {
    pub(super) fn new(signs: Signs) -> Self {
        let thinking = State::Thinking { has_begun: false };
        let state = if signs.starts_thinking { thinking } else { signs.after_thinking() };
        Self { signs, state, held: String::new(), calls: Vec::new(), deltas: Vec::new() }
    }

    /// Whether the answer is over, although the model would go on: it has written a stop string,
    /// fallen into a loop, or made too many calls.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended { .. })
    }

    /// Whether the model began a call past the most that an answer holds.
    pub(super) fn is_cut(&self) -> bool {
        self.state == State::Ended { is_cut: true }
    }

    pub(super) fn has_calls(&self) -> bool {
        self.calls.iter().any(|call| self.signs.heads[call.tool].1.is_some())
    }

    /// Whether the next token, if it is this one, belongs to the thinking.
    pub(super) fn is_reasoning(&self, token: u32, text: &str) -> bool {
        match self.state {
            State::Thinking { .. } => true,
            State::Gap(left) => text.len() <= left,
            _ => self.signs.think.is_some_and(|think| think.open == token),
        }
    }

    /// Reads a token, and the characters that it completes.
    pub(super) fn read(&mut self, token: u32, text: &str) -> Vec<Delta> {
        match self.signs.think {
            Some(think) if token == think.open => self.state = State::Thinking { has_begun: false },
            Some(think) if token == think.close => {
                self.held.clear();
                self.state = State::Gap(Think::GAP.len());
            }
            _ if Some(token) == self.signs.opening_token => {
                self.release_text(true);
                if self.state == State::Text {
                    self.state = State::BeforeArguments;
                }
            }
            _ => text.chars().for_each(|character| self.read_character(character)),
        }
        std::mem::take(&mut self.deltas)
    }

    /// What was held back, now that nothing follows. Repeats count only if the model itself ended the
    /// answer, and not if it `is_cut`.
    pub(super) fn finish(&mut self, is_cut: bool) -> Vec<Delta> {
        self.release_text(true);
        if !self.has_ended() {
            self.release_calls(!is_cut);
        }
        std::mem::take(&mut self.deltas)
    }

    fn read_character(&mut self, character: char) {
        match self.state {
            State::Thinking { has_begun: false } if character.is_whitespace() => {}
            State::Thinking { .. } => {
                self.state = State::Thinking { has_begun: true };
                self.held.push(character);
                if !character.is_whitespace() {
                    let text = std::mem::take(&mut self.held);
                    self.emit(Delta::Reasoning(text));
                }
            }
            State::Gap(1) => self.state = self.signs.after_thinking(),
            State::Gap(left) => self.state = State::Gap(left - 1),
            State::Text => {
                self.held.push(character);
                self.release_text(false);
            }
            State::BeforeArguments => {
                self.held.push(character);
                if let Some(tool) =
                    self.signs.heads.iter().position(|(head, _)| self.held.ends_with(head))
                {
                    self.held.clear();
                    self.state =
                        State::Arguments { tool, depth: 0, place: Place::Outside, is_new: false };
                    if self.calls.len() == MOST_CALLS {
                        self.release_calls(false);
                        self.state = State::Ended { is_cut: true };
                    }
                }
            }
            State::Arguments { .. } => self.read_arguments(character),
            State::Ended { .. } => {}
        }
    }

    /// Gives out the held text, up to anything that starts a call or a stop string, or that unless
    /// this `is_last` may yet do so.
    fn release_text(&mut self, is_last: bool) {
        let (opening, stops) = (self.signs.opening_text, &self.signs.stop);
        let mut end = 0;
        while self.state == State::Text && end < self.held.len() {
            let rest = &self.held[end..];
            let may_start = |sign: &str| !is_last && sign.starts_with(rest);
            if opening.is_some_and(|opening| rest.starts_with(opening)) {
                self.state = State::BeforeArguments;
            } else if opening.is_some_and(may_start) {
                break;
            } else if stops.iter().any(|stop| rest.starts_with(stop)) {
                self.state = State::Ended { is_cut: false };
            } else if stops.iter().any(|stop| may_start(stop)) {
                break;
            } else {
                end += rest.ceil_char_boundary(1);
            }
        }
        if end > 0 {
            let text = self.held.drain(..end).collect();
            self.emit(Delta::Text(text));
        }
    }

    /// A call is held back until it differs from each earlier one.
    fn read_arguments(&mut self, character: char) {
        let State::Arguments { tool, depth, place, is_new } = &mut self.state else { return };
        match (*place, character) {
            (Place::Outside, '}') if *depth == 0 => {
                let arguments = std::mem::take(&mut self.held);
                self.calls.push(Call { tool: *tool, arguments, is_repeat: !*is_new });
                self.state = State::BeforeArguments;
                if self.calls.iter().filter(|call| call.is_repeat).count() == LOOP_REPEATS {
                    self.release_calls(false);
                    self.state = State::Ended { is_cut: false };
                }
                return;
            }
            (Place::Outside, '{') => *depth += 1,
            (Place::Outside, '}') => *depth -= 1,
            (Place::Outside, '"') | (Place::Escape, _) => *place = Place::String,
            (Place::String, '"') => *place = Place::Outside,
            (Place::String, '\\') => *place = Place::Escape,
            _ => {}
        }
        self.held.push(character);
        let may_repeat = |call: &Call| call.tool == *tool && call.arguments.starts_with(&self.held);
        let was_new = *is_new;
        *is_new = was_new || !self.calls.iter().any(may_repeat);
        match &self.signs.heads[*tool].1 {
            None => self.emit(Delta::Text(character.into())),
            Some(_) if !*is_new || self.calls.iter().any(|call| call.is_repeat) => {}
            Some(_) if was_new => self.emit(Delta::Arguments(character.into())),
            Some(name) => {
                self.deltas.extend([Delta::Call(name.clone()), Delta::Arguments(self.held.clone())])
            }
        }
    }

    /// Gives out the calls from the first repeat on.
    fn release_calls(&mut self, with_repeats: bool) {
        let held = self.calls.iter().skip_while(|call| !call.is_repeat);
        for Call { tool, arguments, .. } in held.filter(|call| with_repeats || !call.is_repeat) {
            let name = self.signs.heads[*tool].1.clone().expect("content is never beside a call");
            self.deltas.extend([Delta::Call(name), Delta::Arguments(arguments.clone())]);
        }
    }

    fn emit(&mut self, delta: Delta) {
        match (self.deltas.last_mut(), delta) {
            (Some(Delta::Reasoning(text)), Delta::Reasoning(more))
            | (Some(Delta::Text(text)), Delta::Text(more))
            | (Some(Delta::Arguments(text)), Delta::Arguments(more)) => text.push_str(&more),
            (_, delta) => self.deltas.push(delta),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::constraint::Syntax;

    /// What `text` is read as, which must not depend on where its tokens end. `⟨` and `⟩` are the
    /// tokens around thinking, `§` opens calls, and a last `✂` says that the token limit cut it.
    fn read(text: &str, stop: &[&str]) -> String {
        let head = |name: &str| (Syntax::Plain.head(name), (name != "end").then(|| name.into()));
        let signs = Signs {
            think: Some(Think { open: '⟨'.into(), close: '⟩'.into() }),
            opening_token: Some('§'.into()),
            opening_text: Syntax::Plain.opening_text(),
            heads: ["f", "fg", "end"].map(head).into(),
            stop: stop.iter().map(|&stop| stop.into()).collect(),
            ..Signs::default()
        };
        let (mut reader, mut whole) = (Reader::new(signs.clone()), Reader::new(signs));
        let (text, is_cut) = text.strip_suffix('✂').map_or((text, false), |text| (text, true));
        let mut deltas: Vec<_> =
            text.chars().flat_map(|c| reader.read(c.into(), &c.to_string())).collect();
        deltas.extend(reader.finish(is_cut));
        deltas.extend(reader.is_cut().then(|| Delta::Arguments("✂".into())));
        deltas.into_iter().for_each(|delta| whole.emit(delta));
        let show = |delta| match delta {
            Delta::Reasoning(text) => format!("thinks {text}"),
            Delta::Text(text) => format!("says {text}"),
            Delta::Call(name) => format!("calls {name}"),
            Delta::Arguments(text) => text,
        };
        whole.deltas.into_iter().map(show).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn answers_split_into_thinking_content_and_calls() {
        let cases: [(&str, &[&str], &str); 9] = [
            ("⟨\na b\n⟩\n\n\nc", &["b"], "thinks a b|says \nc"),
            ("añb ññc d", &["ñc", "d"], "says añb ñ"),
            ("ends in ST", &["STOP"], "says ends in ST"),
            (r#"a {"nam"#, &[], r#"says a {"nam"#),
            (r#"a {"nam"#, &["n"], r#"says a {""#),
            (
                r#"ok{"name": "fg", "arguments": {"a": "}\"\\"}}"#,
                &["{", "a"],
                r#"says ok|calls fg|{"a": "}\"\\"}"#,
            ),
            (
                r#"S§[{"name": "f", "arguments": {}}, {"name": "fg", "arguments": {}}]"#,
                &["ST"],
                "says S|calls f|{}|calls fg|{}",
            ),
            (
                r#"{"name": "f", "arguments": {"a":1}}{"name": "f", "arguments": {"a":12}}"#,
                &[],
                r#"calls f|{"a":1}|calls f|{"a":12}"#,
            ),
            (r#"{"name": "end", "arguments": [{"name": "f"}]}"#, &[], r#"says [{"name": "f"}]"#),
        ];
        for (text, stop, expected) in cases {
            assert_eq!(read(text, stop), expected, "{text}");
        }
    }

    #[test]
    fn repeats_are_kept_unless_they_are_a_loop() {
        // Each digit is a call with that argument.
        let cases = [
            ("112", "112"),
            ("11111", "11111"),
            ("12123", "12123"),
            ("1111112", "1"),
            ("112131213", "123"),
            ("1121✂", "12"),
        ];
        let call = |n: char| n.to_digit(10).map_or(n.into(), numbered);
        for (made, kept) in cases {
            let read = read(&made.chars().map(call).collect::<String>(), &[]);
            assert_eq!(read.matches(char::is_numeric).collect::<String>(), kept, "{made}");
        }
    }

    #[test]
    fn a_call_past_the_most_cuts_the_answer() {
        for (made, is_cut) in [(MOST_CALLS, false), (2 * MOST_CALLS, true)] {
            let read = read(&(0..made as u32).map(numbered).collect::<String>(), &[]);
            assert_eq!(
                (read.matches("calls f").count(), read.ends_with('✂')),
                (MOST_CALLS, is_cut)
            );
        }
    }

    fn numbered(n: u32) -> String {
        format!(r#"{{"name": "f", "arguments": {{"n": {n}}}}}"#)
    }
}
