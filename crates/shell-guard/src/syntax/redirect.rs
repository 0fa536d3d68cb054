//! Redirections and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::parser::{Parsed, Parser};
use super::word::Until;
use super::{Part, Redirect, Word, name_length};

pub(super) struct HereDocument {
    delimiter: String,
    strip_tabs: bool,
    literal: bool,
    body: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        let named = self
            .rest
            .strip_prefix('{')
            .and_then(|name| name.split_at(name_length(name)).1.strip_prefix('}'));
        let after =
            named.unwrap_or_else(|| self.rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        let operators = [
            "<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">",
        ];
        let operator = operators
            .into_iter()
            .find(|operator| after.starts_with(operator));
        let Some(operator) =
            operator.filter(|_| !after.starts_with("<(") && !after.starts_with(">("))
        else {
            return Ok(None);
        };
        let stdout = matches!(self.take(self.rest.len() - after.len()), "" | "1");
        self.take(operator.len());
        if !self.at_word() {
            return Err(self.expected("a word after the redirection"));
        }
        let start = self.rest;
        let target = self.word(Until::Blank)?;
        let is_descriptor = matches!(&*target, [Part::Bare(text)] if text.bytes().all(|b| b.is_ascii_digit() || b == b'-'));
        Ok(Some(match operator {
            "<<<" => Redirect::Here(Rc::new(OnceCell::from(target))),
            "<<" | "<<-" => {
                let (written, _) = start.split_at(start.len() - self.rest.len());
                self.here_document(written, &target, operator == "<<-")
            }
            // Duplicating a descriptor opens no file.
            ">&" if is_descriptor => Redirect::Write {
                target: Vec::new(),
                append: true,
                stdout: false,
            },
            "<&" => Redirect::Read(Vec::new()),
            "<" => Redirect::Read(target),
            _ => Redirect::Write {
                target,
                append: operator.ends_with(">>"),
                stdout,
            },
        }))
    }

    fn here_document(&mut self, written: &str, word: &Word, strip_tabs: bool) -> Redirect {
        let unquoted = word.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        let body = Rc::new(OnceCell::new());
        self.pending.push(HereDocument {
            delimiter: unquoted
                .collect::<Option<String>>()
                .unwrap_or_else(|| written.replace(['"', '\'', '\\'], "")),
            strip_tabs,
            literal: word.iter().any(|part| matches!(part, Part::Quoted(_))),
            body: Rc::clone(&body),
        });
        Redirect::Here(body)
    }

    pub(super) fn read_here_documents(&mut self) -> Parsed<()> {
        for document in std::mem::take(&mut self.pending) {
            let body = self.here_body(&document)?;
            document.body.get_or_init(|| body);
        }
        Ok(())
    }

    fn here_body(&mut self, document: &HereDocument) -> Parsed<Word> {
        let mut body = String::new();
        while !self.rest.is_empty() {
            if document.strip_tabs {
                self.rest = self.rest.trim_start_matches('\t');
            }
            // Bash lets `EOF)` end both the document and the substitution around it.
            if self.in_substitution
                && let Some(after) = self.rest.strip_prefix(&document.delimiter)
                && after.starts_with(')')
            {
                self.rest = after;
                break;
            }
            let line = self.here_line(document.literal);
            if line == document.delimiter {
                break;
            }
            body.extend([&line, "\n"]);
        }
        if document.literal {
            return Ok(vec![Part::Quoted(body)]);
        }
        Parser::new(&body, self.depth).word(Until::End)
    }

    /// Continued lines are joined before they are compared with the delimiter.
    fn here_line(&mut self, literal: bool) -> String {
        let mut joined = String::new();
        loop {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            joined.push_str(line);
            if literal || line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0 {
                return joined;
            }
            joined.pop();
        }
    }
}
