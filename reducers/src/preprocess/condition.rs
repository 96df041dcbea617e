//! Evaluates the expression of an `#if`, once its macros are expanded.

use super::MAX_DEPTH;
use super::lex::{Token, is_name};
use super::macros::{Expander, closing};

/// Whether a condition holds, and whether it is well formed. What does not parse counts as false.
pub(super) fn holds(tokens: &[Token], expander: &Expander) -> (bool, bool) {
    let mut parser = Parser { tokens, expander, depth: 0, divides_by_zero: false };
    let value = parser.expression(0);
    let is_well_formed = value.is_some() && parser.tokens.is_empty() && !parser.divides_by_zero;
    (value.is_some_and(|value| value.bits != 0), is_well_formed)
}

#[derive(Clone, Copy)]
struct Value {
    bits: i64,
    unsigned: bool,
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Value { bits: truth.into(), unsigned: false }
    }
}

impl Value {
    /// The value itself, or its bits read without a sign.
    fn wide(self, unsigned: bool) -> i128 {
        if unsigned { (self.bits as u64).into() } else { self.bits.into() }
    }
}

struct Parser<'p> {
    tokens: &'p [Token],
    expander: &'p Expander,
    depth: usize,
    divides_by_zero: bool,
}

impl<'p> Parser<'p> {
    fn peek(&self) -> &'p str {
        self.expander.symbols.at(self.tokens, 0)
    }

    fn eat(&mut self, spelling: &str) -> bool {
        self.peek() == spelling && self.tokens.split_off_first().is_some()
    }

    /// Reads operators that bind at least as tightly as `weakest`.
    fn expression(&mut self, weakest: u8) -> Option<Value> {
        self.depth += 1;
        let mut left = (self.depth <= MAX_DEPTH).then(|| self.operand())??;
        while let Some(strength) = strength(self.peek()).filter(|&strength| strength >= weakest) {
            let operator = self.peek();
            self.eat(operator);
            left = if operator == "?" {
                let yes = self.expression(0)?;
                let no = self.eat(":").then(|| self.expression(0))??;
                let bits = if left.bits != 0 { yes.bits } else { no.bits };
                Value { bits, unsigned: yes.unsigned || no.unsigned }
            } else {
                let right = self.expression(strength + 1)?;
                self.divides_by_zero |= matches!(operator, "/" | "%") && right.bits == 0;
                apply(left, operator, right)
            };
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self) -> Option<Value> {
        let spelling = self.peek();
        self.tokens.split_off_first()?;
        match spelling {
            "(" => self.expression(0).filter(|_| self.eat(")")),
            "+" => self.expression(u8::MAX),
            "-" => self.expression(u8::MAX).map(|of| Value { bits: of.bits.wrapping_neg(), ..of }),
            "~" => self.expression(u8::MAX).map(|of| Value { bits: !of.bits, ..of }),
            "!" => self.expression(u8::MAX).map(|of| (of.bits == 0).into()),
            "defined" => {
                let bracketed = self.eat("(");
                let name = self.tokens.split_off_first()?.symbol;
                (!bracketed || self.eat(")")).then(|| self.expander.get(name).is_some().into())
            }
            _ if is_name(spelling) => {
                // Only the compiler can answer `__has_builtin(x)` and its kin.
                if self.peek() == "(" {
                    let close = closing(&self.expander.symbols, self.tokens, 0);
                    self.tokens = self.tokens.get(close + 1..)?;
                }
                Some((spelling == "true").into())
            }
            _ => literal(spelling),
        }
    }
}

fn strength(operator: &str) -> Option<u8> {
    Some(match operator {
        "?" => 0,
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

fn apply(left: Value, operator: &str, right: Value) -> Value {
    let is_shift = matches!(operator, "<<" | ">>");
    let unsigned = left.unsigned || (right.unsigned && !is_shift);
    let (a, b) = (left.wide(unsigned), right.wide(unsigned));
    let number = |wide: i128| Value { bits: wide as i64, unsigned };
    match operator {
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        ">" => (a > b).into(),
        "<=" => (a <= b).into(),
        ">=" => (a >= b).into(),
        "|" => number(a | b),
        "^" => number(a ^ b),
        "&" => number(a & b),
        "<<" => number(a << b.clamp(0, 64)),
        ">>" => number(a >> b.clamp(0, 64)),
        "+" => number(a + b),
        "-" => number(a - b),
        "*" => number(a.wrapping_mul(b)),
        // Division by zero is harmless in a branch of `&&`, `||` or `?:` that is not taken.
        "/" => number(a.checked_div(b).unwrap_or(0)),
        _ => number(a.checked_rem(b).unwrap_or(0)),
    }
}

fn literal(spelling: &str) -> Option<Value> {
    if let [b'\'', character, b'\''] = spelling.as_bytes() {
        return Some(Value { bits: (*character).into(), unsigned: false });
    }
    let spelling = spelling.to_ascii_lowercase();
    let digits = spelling.trim_end_matches(['u', 'l']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    let bits = u64::from_str_radix(digits, radix).ok()? as i64;
    Some(Value { bits, unsigned: bits < 0 || spelling.contains('u') })
}
