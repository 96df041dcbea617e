//! Macro definitions and their expansion. Knows nothing of directives or output.

use std::collections::HashMap;
use std::rc::Rc;

use super::lex::{Gap, Symbol, Symbols, Token, is_name, token_length};
use super::{FREE_WORK, MAX_DEPTH, Refusal};

pub(super) struct Macro {
    /// `None` for a macro without brackets.
    parameters: Option<Vec<Symbol>>,
    variadic: bool,
    body: Vec<Token>,
    /// For each token of the body, the parameter that it names.
    uses: Vec<Option<usize>>,
}

impl Macro {
    /// Reads what follows `#define`.
    pub(super) fn parse(tokens: &[Token], symbols: &mut Symbols) -> Option<(Symbol, Macro)> {
        let (name, mut body) = tokens.split_first()?;
        let (mut parameters, mut variadic) = (None, false);
        if symbols.at(body, 0) == "(" && body[0].gap == Gap::NONE {
            let close = body.iter().position(|token| symbols.text(token) == ")")?;
            let named = body[1..close].iter().filter(|token| is_name(symbols.text(token)));
            let mut names: Vec<Symbol> = named.map(|token| token.symbol).collect();
            variadic = symbols.at(body, close - 1) == "...";
            if variadic && !is_name(symbols.at(body, close - 2)) {
                names.push(symbols.intern("__VA_ARGS__"));
            }
            (parameters, body) = (Some(names), &body[close + 1..]);
        }
        let numbers: HashMap<Symbol, usize> =
            parameters.iter().flatten().copied().zip(0..).collect();
        let uses = body.iter().map(|token| numbers.get(&token.symbol).copied()).collect();
        let found = Macro { parameters, variadic, body: body.to_vec(), uses };
        is_name(symbols.text(name)).then_some((name.symbol, found))
    }
}

#[derive(Clone, Default)]
struct Slot {
    definition: Option<Rc<Macro>>,
    /// Being expanded, so not to be expanded again.
    busy: bool,
}

/// The tokens still to be read: the rest of each open expansion, then the rest of the input.
struct Stream<'t> {
    input: &'t [Token],
    /// Each holds its tokens last first.
    expansions: Vec<(Option<Symbol>, Vec<Token>)>,
}

pub(super) type Sink<'s> = dyn FnMut(&mut Symbols, Token) -> Result<(), Refusal> + 's;

pub(super) struct Expander {
    pub(super) symbols: Symbols,
    slots: Vec<Slot>,
    /// How many more tokens may be handled.
    pub(super) budget: usize,
    /// Set while an `#if` is expanded, where `defined` shields its operand.
    pub(super) in_condition: bool,
    /// The last token read from a file, to say where a limit was passed.
    pub(super) position: Option<Token>,
}

impl Expander {
    pub(super) fn new() -> Self {
        Expander {
            symbols: Symbols::default(),
            slots: Vec::new(),
            budget: FREE_WORK,
            in_condition: false,
            position: None,
        }
    }

    pub(super) fn spend(&mut self, tokens: usize) -> Result<(), Refusal> {
        self.budget = self.budget.checked_sub(tokens).ok_or(Refusal::TooMuchExpansion)?;
        Ok(())
    }

    pub(super) fn set(&mut self, name: Symbol, definition: Option<Rc<Macro>>) {
        if self.slots.len() <= name.index() {
            self.slots.resize(name.index() + 1, Slot::default());
        }
        self.slots[name.index()].definition = definition;
    }

    pub(super) fn get(&self, name: Symbol) -> Option<Rc<Macro>> {
        self.slots.get(name.index())?.definition.clone()
    }

    pub(super) fn expand(&mut self, input: &[Token], sink: &mut Sink) -> Result<(), Refusal> {
        self.expand_at(0, input, sink)
    }

    pub(super) fn expanded(&mut self, input: &[Token]) -> Result<Vec<Token>, Refusal> {
        self.expanded_at(0, input)
    }

    fn expanded_at(&mut self, depth: usize, input: &[Token]) -> Result<Vec<Token>, Refusal> {
        let mut tokens = Vec::new();
        self.expand_at(depth, input, &mut |_, token| push_within_limit(&mut tokens, token))?;
        Ok(tokens)
    }

    fn expand_at(&mut self, depth: usize, input: &[Token], sink: &mut Sink) -> Result<(), Refusal> {
        if depth > MAX_DEPTH {
            return Err(Refusal::MacrosTooDeep);
        }
        let mut stream = Stream { input, expansions: Vec::new() };
        // The white space before a macro's name goes to whatever comes out next.
        let mut gap = None;
        let mut shielded = false;
        while let Some(mut token) = self.next(&mut stream)? {
            self.position = Some(token);
            if let Some(before) = gap.take().filter(|_| token.gap.newlines == 0) {
                token.gap = if before == Gap::NONE { token.gap } else { before };
            }
            if self.in_condition {
                let spelling = self.symbols.text(&token);
                token.spent |= shielded;
                shielded = spelling == "defined" || (shielded && spelling == "(");
            }
            match self.call(depth, token, &mut stream)? {
                Some(mut tokens) => {
                    gap = Some(token.gap);
                    tokens.reverse();
                    self.slots[token.symbol.index()].busy = true;
                    stream.expansions.push((Some(token.symbol), tokens));
                }
                None => sink(&mut self.symbols, token)?,
            }
        }
        Ok(())
    }

    fn peek(&mut self, stream: &mut Stream) -> Option<Token> {
        while let Some((name, _)) = stream.expansions.pop_if(|(_, tokens)| tokens.is_empty()) {
            if let Some(name) = name {
                self.slots[name.index()].busy = false;
            }
        }
        match stream.expansions.last() {
            Some((_, tokens)) => tokens.last().copied(),
            None => stream.input.first().copied(),
        }
    }

    fn next(&mut self, stream: &mut Stream) -> Result<Option<Token>, Refusal> {
        let Some(mut token) = self.peek(stream) else { return Ok(None) };
        self.spend(1)?;
        match stream.expansions.last_mut() {
            Some((_, tokens)) => drop(tokens.pop()),
            None => stream.input = &stream.input[1..],
        }
        token.spent |= self.slots.get(token.symbol.index()).is_some_and(|slot| slot.busy);
        Ok(Some(token))
    }

    /// What `name` and its arguments turn into, if it calls a macro.
    fn call(
        &mut self,
        depth: usize,
        name: Token,
        stream: &mut Stream,
    ) -> Result<Option<Vec<Token>>, Refusal> {
        let Some(called) = self.get(name.symbol).filter(|_| !name.spent) else { return Ok(None) };
        let mut arguments = Vec::new();
        if let Some(parameters) = &called.parameters {
            if self.peek(stream).is_none_or(|next| self.symbols.text(&next) != "(") {
                return Ok(None);
            }
            let most = if called.variadic { parameters.len() } else { usize::MAX };
            let Some(read) = self.arguments(stream, most)? else { return Ok(None) };
            arguments = read;
            arguments.resize(parameters.len(), Vec::new());
        }
        self.spend(called.body.len() + arguments.len())?;
        let mut tokens = self.substitute(depth, &called, &arguments)?;
        for token in &mut tokens {
            (token.file, token.at, token.gap) = (name.file, name.at, token.gap.on_one_line());
        }
        if let Some(first) = tokens.first_mut() {
            first.gap = Gap::NONE;
        }
        Ok(Some(tokens))
    }

    /// Reads from `(` to `)`. If they do not close, the tokens are put back.
    fn arguments(
        &mut self,
        stream: &mut Stream,
        most: usize,
    ) -> Result<Option<Vec<Vec<Token>>>, Refusal> {
        let (mut read, mut starts, mut open) = (Vec::new(), vec![1], 0);
        while let Some(token) = self.next(stream)? {
            read.push(token);
            match self.symbols.text(&token) {
                "(" => open += 1,
                ")" => open -= 1,
                "," if open == 1 && starts.len() < most => starts.push(read.len()),
                _ => {}
            }
            if open == 0 {
                starts.push(read.len());
                let arguments = starts.windows(2).map(|pair| read[pair[0]..pair[1] - 1].to_vec());
                return Ok(Some(arguments.collect()));
            }
        }
        read.reverse();
        stream.expansions.push((None, read));
        Ok(None)
    }

    fn substitute(
        &mut self,
        depth: usize,
        called: &Macro,
        arguments: &[Vec<Token>],
    ) -> Result<Vec<Token>, Refusal> {
        let body = &called.body;
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        let no_rest = arguments.last().is_none_or(Vec::is_empty);
        let mut output: Vec<Token> = Vec::new();
        // Whether `##` came just before, and whether its left operand had any tokens.
        let (mut pasting, mut has_left) = (false, false);
        let mut option_end = None;
        let mut index = 0;
        while let Some(&token) = body.get(index) {
            let spelling = self.symbols.text(&token);
            let next_use = called.uses.get(index + 1).copied().flatten();
            let mut piece = match (spelling, called.uses[index], next_use) {
                _ if option_end == Some(index) => {
                    index += 1;
                    continue;
                }
                ("##", ..) if index > 0 => {
                    (pasting, index) = (true, index + 1);
                    continue;
                }
                ("__VA_OPT__", ..) if called.variadic => {
                    let end = closing(&self.symbols, body, index + 1);
                    self.spend(end - index)?;
                    if !no_rest {
                        (option_end, index) = (Some(end), index + 2);
                        continue;
                    }
                    index = end;
                    Vec::new()
                }
                ("#", _, Some(parameter)) => {
                    index += 1;
                    vec![self.stringify(token, &arguments[parameter])?]
                }
                (_, Some(parameter), _) if pasting || self.symbols.at(body, index + 1) == "##" => {
                    arguments[parameter].clone()
                }
                (_, Some(parameter), _) => match &expanded[parameter] {
                    Some(tokens) => tokens.clone(),
                    None => {
                        let tokens = self.expanded_at(depth + 1, &arguments[parameter])?;
                        expanded[parameter].insert(tokens).clone()
                    }
                },
                _ => vec![token],
            };
            self.spend(piece.len())?;
            if let Some(first) = piece.first_mut() {
                first.gap = token.gap;
            }
            let is_rest = called.variadic
                && called.uses.get(index).copied().flatten() == arguments.len().checked_sub(1);
            let had_tokens = !piece.is_empty();
            if let Some(left) = output.last().copied().filter(|_| pasting && has_left) {
                if is_rest && self.symbols.text(&left) == "," {
                    // `, ## __VA_ARGS__` drops the comma when nothing follows it.
                    output.truncate(output.len() - usize::from(no_rest));
                } else if let Some(joined) = self.paste(left, piece.first())? {
                    output.pop();
                    piece[0] = joined;
                }
            }
            has_left = had_tokens || (pasting && has_left);
            piece.into_iter().try_for_each(|token| push_within_limit(&mut output, token))?;
            (pasting, index) = (false, index + 1);
        }
        Ok(output)
    }

    /// One token made of two, unless they do not spell one.
    fn paste(&mut self, left: Token, right: Option<&Token>) -> Result<Option<Token>, Refusal> {
        let Some(right) = right else { return Ok(None) };
        let joined = [self.symbols.text(&left), self.symbols.text(right)].concat();
        self.spend(joined.len() / 4)?;
        let is_comment = joined.starts_with("//") || joined.starts_with("/*");
        Ok((token_length(&joined) == joined.len() && !is_comment).then(|| Token {
            symbol: self.symbols.intern(&joined),
            spent: false,
            ..left
        }))
    }

    fn stringify(&mut self, hash: Token, argument: &[Token]) -> Result<Token, Refusal> {
        let length: usize = argument.iter().map(|token| self.symbols.text(token).len()).sum();
        self.spend(argument.len() + length / 4)?;
        let literal = quoted(&self.symbols.spell(argument));
        Ok(Token { symbol: self.symbols.intern(&literal), ..hash })
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The index of the `)` that closes `tokens[open]`, or else the number of tokens.
pub(super) fn closing(symbols: &Symbols, tokens: &[Token], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token| {
        match symbols.text(token) {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ => {}
        }
        depth <= 0
    };
    tokens.iter().skip(open).position(closes).map_or(tokens.len(), |length| open + length)
}

/// However large the budget of a large shader, one expansion cannot take all the memory.
fn push_within_limit(tokens: &mut Vec<Token>, token: Token) -> Result<(), Refusal> {
    tokens.push(token);
    if tokens.len() > FREE_WORK { Err(Refusal::TooMuchExpansion) } else { Ok(()) }
}
