//! From a condition's text to a tree that is shallow enough for any thread's stack.
//!
//! CEL's default parser is generated, and its tables slow the start of every process that links it.
//! The one used here is not part of the library's stable API, which is why its version is pinned.

use std::mem::take;

use cel::IdedExpr;
use cel::parser::pratt_parser::{Lexer, Token, TokenKind, get_binary_op_info};
use cel::parser::{ParseError, PrattParser};

use crate::policy::Flaw;
use crate::text::label;

const MAX_SOURCE_BYTES: usize = 4096;
/// Brackets within brackets, and operators on one another's results, are each held to this.
const MAX_NESTING: u16 = 16;

pub(super) fn parse(source: &str) -> Result<IdedExpr, Flaw> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(too_much("longer than 4096 bytes"));
    }
    let too_deep = || too_much(&format!("nested more than {MAX_NESTING} levels deep"));
    let tokens = tokens(source);
    if operator_depth(&tokens) > MAX_NESTING {
        return Err(too_deep());
    }
    // Past an error, the parser would join operands in ways that were not measured.
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_NESTING)
        .error_recovery_limit(0);
    parser.parse(&respell(source, &tokens)).map_err(|failure| {
        // The parser reports its limit only in words.
        let is_limit = |error: &ParseError| error.msg.starts_with("expression recursion limit");
        if failure.errors.iter().any(is_limit) {
            return too_deep();
        }
        let placed = failure.errors.iter().find(|error| error.pos.0 > 0);
        let cause = placed.map_or_else(String::new, |error| describe(error, source));
        let fix = "operators are == != < <= > >= && || ! and in; for text, call a method, as in tool.startsWith('drop_')";
        Flaw::new(format!("`when` is not valid CEL{cause}"), fix)
    })
}

fn too_much(what: &str) -> Flaw {
    Flaw::new(format!("`when` is {what}"), "split it over several rules")
}

fn describe(error: &ParseError, source: &str) -> String {
    // The parser counts bytes, and an editor characters.
    let (line, byte) = (error.pos.0.unsigned_abs(), error.pos.1.unsigned_abs());
    let line = source.lines().nth(line - 1).unwrap_or_default();
    let before = line.char_indices().take_while(|(at, _)| at + 1 < byte);
    let message = label(error.msg.trim_start_matches("Syntax error: "));
    format!(" at column {}: {message}", before.count() + 1)
}

fn tokens(source: &str) -> Vec<Token> {
    let mut lexer = Lexer::new(source);
    std::iter::repeat_with(|| lexer.lex())
        .take_while(|token| token.kind != TokenKind::TokEnd)
        .filter(|token| !matches!(token.kind, TokenKind::TokWhitespace | TokenKind::TokComment))
        .collect()
}

/// Rewrites what CEL's grammar allows and this parser does not: `[,]`, `{,}`, and the least integer
/// in hexadecimal.
fn respell(source: &str, tokens: &[Token]) -> String {
    use TokenKind::{TokComma, TokInt, TokLeftBrace, TokLeftBracket};
    let mut text = source.to_owned();
    let mut next = "";
    for [previous, token] in tokens.array_windows().rev() {
        let range = token.start..token.end;
        let word = source.get(range.clone()).unwrap_or_default();
        let digits = word.strip_prefix("0x").map(|it| it.trim_start_matches('0'));
        match (previous.kind, token.kind, next) {
            (TokLeftBracket, TokComma, "]") | (TokLeftBrace, TokComma, "}") => {
                text.replace_range(range, " ");
            }
            (_, TokInt, _) if digits == Some("8000000000000000") => {
                text.replace_range(range, "9223372036854775808");
            }
            _ => {}
        }
        next = word;
    }
    text
}

/// How deeply operators apply to one another's results: 2 for `a + b + c`, `a.b[0]` or
/// `a ? b : c ? d : e`. The parser limits only brackets, and recurses over such chains however long
/// they are. `&&` and `||` do not count, as it balances them, nor do `!` and `-`, as pairs cancel.
fn operator_depth(tokens: &[Token]) -> u16 {
    use TokenKind::*;
    let mut depth = Depth::default();
    let mut follows_operand = false;
    for &Token { kind, .. } in tokens {
        match kind {
            TokDot => depth.operand += 1,
            TokLeftBracket if follows_operand => depth.open(BRACKET, 1),
            TokLeftParen | TokLeftBracket | TokLeftBrace => depth.open(BRACKET, 0),
            TokRightParen | TokRightBracket | TokRightBrace => depth.close_bracket(),
            TokComma => {
                depth.close_bracket();
                depth.open(BRACKET, 0);
            }
            TokQuestion | TokColon => {
                depth.close_above(CONDITIONAL);
                depth.open(CONDITIONAL, u16::from(kind == TokQuestion));
            }
            TokMinus if !follows_operand => {}
            _ => {
                if let Some(looser) = get_binary_op_info(kind).precedence.checked_sub(1) {
                    depth.close_above(CONDITIONAL + looser);
                    let levels = u16::from(!matches!(kind, TokLogicalAnd | TokLogicalOr));
                    depth.open(CONDITIONAL + looser + 1, levels);
                }
            }
        }
        follows_operand = matches!(kind, TokRightParen | TokRightBracket | TokRightBrace)
            || matches!(kind, TokIdent | TokReservedWord | TokString | TokBytes)
            || matches!(kind, TokInt | TokUint | TokFloat)
            || matches!(kind, TokNull | TokTrue | TokFalse);
    }
    while !depth.pending.is_empty() {
        depth.close_bracket();
    }
    depth.operand
}

// Binary operators bind more tightly than these.
const BRACKET: u8 = 0;
const CONDITIONAL: u8 = 1;

/// The shunting-yard algorithm, over depths in place of trees.
#[derive(Default)]
struct Depth {
    /// The depth of the operand being read.
    operand: u16,
    pending: Vec<Pending>,
}

/// An operator or bracket that awaits the end of its right side.
struct Pending {
    precedence: u8,
    left: u16,
    levels: u16,
}

impl Depth {
    fn open(&mut self, precedence: u8, levels: u16) {
        self.pending.push(Pending {
            precedence,
            left: take(&mut self.operand),
            levels,
        });
    }

    fn close(&mut self) {
        if let Some(Pending { left, levels, .. }) = self.pending.pop() {
            self.operand = self.operand.max(left) + levels;
        }
    }

    fn close_above(&mut self, precedence: u8) {
        while (self.pending.last()).is_some_and(|last| last.precedence > precedence) {
            self.close();
        }
    }

    fn close_bracket(&mut self) {
        self.close_above(BRACKET);
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use cel::parser::Parser;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The tree without its nodes' ids, which each parser gives out in its own order.
    fn shape(tree: &IdedExpr) -> String {
        let text = format!("{tree:?}");
        let parts = text.split("id: ");
        parts
            .map(|part| part.trim_start_matches(char::is_numeric))
            .collect()
    }

    /// CEL's generated parser is the reference. Stored policies were loaded with it, at depth 12.
    fn by_both(source: &str) -> [Option<String>; 2] {
        let reference = || Parser::new().max_recursion_depth(12).parse(source).ok();
        // Unoptimised, it needs more stack than a test has.
        let roomy = std::thread::Builder::new().stack_size(32 << 20);
        let reference = std::thread::scope(|scope| {
            roomy
                .spawn_scoped(scope, reference)
                .unwrap()
                .join()
                .unwrap()
        });
        [reference, parse(source).ok()].map(|tree| tree.as_ref().map(shape))
    }

    fn source() -> impl Strategy<Value = String> {
        let leaves = r#"a args true null 0 007 0x1F 7u 0xFU 1.5 .5 1e3 2.5E-3 -1 -0.0 -0x10 -9223372036854775808
            -0x8000000000000000 'é+1' "it's" '\x41\101\u00e9\n\'' r'\d[,]' '''a'b''' R"""\""" b'\xff' [] [,] {} {,}"#;
        let forms = "@+@ @-@ @*@ @/@ @%@ @<@ @>=@ @==@ @!=@ @~in~@ @&&@ @||@ @?@:@ (@) ((@)) !(@) !!(@) -(@) --(@) ---(@)
            (@).b a.b.if a[@] (@)[@] [@,@,] {@:@} size(@) .size(@) (@).f(@,@) has((@).b) a.all(x,@) (@).exists(x,@)
            a.exists_one(x,@) a.map(x,@,@) a.filter(x,@) @~//note^";
        let words = |list: &'static str| select(list.split_whitespace().collect::<Vec<_>>());
        let leaf = words(leaves).prop_map(str::to_owned);
        leaf.prop_recursive(4, 24, 2, move |inner| {
            (words(forms), [inner.clone(), inner.clone(), inner]).prop_map(|(form, parts)| {
                let form = form.replace('~', " ").replace('^', "\n");
                let fill = |form: String, part: &String| form.replacen('@', part, 1);
                parts.iter().fold(form, fill)
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn both_parsers_build_the_same_tree(source in source()) {
            let [reference, ours] = by_both(&source);
            prop_assert_eq!(ours, reference);
        }
    }

    #[test]
    fn whatever_the_reference_nests_is_accepted() {
        let forms = "(@) [@] {1:@} size(@) !(@) -(@) @+1 @*-1 1+(@) @==1 @.b @[0] a[@] @.f() a.f(@) a.all(x,@) a?b:@
            (@)?b:c a?(@):c [a?b:c,@] (@||a&&b.c<-1) (@).b*2+1<3";
        for form in forms.split_whitespace() {
            let nested =
                std::iter::successors(Some("a".to_owned()), |inner| Some(form.replace('@', inner)));
            let trees = nested.map(|source| by_both(&source));
            let trees: Vec<_> = trees.take_while(|[it, _]| it.is_some()).collect();
            assert!(trees.len() > 3, "{form}");
            assert!(trees.iter().all(|[left, right]| left == right), "{form}");
        }
    }

    #[test]
    fn operators_side_by_side_do_not_add_up() {
        for (source, depth) in [
            ("a.b.c + a.b.c + a.b.c", 4),
            ("a.b > 1 && a.b > 1 || a.b > 1 && !!!a.b", 2),
            ("[a ? b : c, a ? b : c, {a.b: a.b}]", 1),
            ("a ? b : c ? d : e", 2),
            ("a * ---b * -c", 2),
            ("((a + 1) + 1).b[0]", 4),
            ("'a.b.c' // + 1", 0),
        ] {
            assert_eq!(operator_depth(&tokens(source)), depth, "{source}");
        }
    }
}
