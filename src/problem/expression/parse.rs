//! Expression text to a tree, by precedence climbing.

use std::sync::LazyLock;

use regex::Regex;

use super::functions::{self, Operator};
use super::{Expression, Node, Scope};
use crate::base::error::{excerpt, suggest};
use crate::base::limits;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eEdD][+-]?[0-9]+)?|\w+|\*\*|[<>=!]=|\S")
        .expect("a valid pattern")
});

/// Unary minus binds tighter than a product and looser than a power.
const NEGATION: u8 = 4;

/// The precedence of the comparisons, which is the loosest.
const COMPARISON: u8 = 1;

pub fn parse(text: &str, scope: &Scope) -> Result<Expression, String> {
    let mut parser = Parser::new(text, scope);
    let expression = parser.expression(0)?;
    parser.end().map(|()| expression)
}

pub fn parse_condition(text: &str, scope: &Scope) -> Result<Expression, String> {
    let mut parser = Parser::new(text, scope);
    let (mut left, mut comparisons) = (parser.expression(COMPARISON + 1)?, Vec::new());
    while let Some((_, operator)) = infix(parser.peek()) {
        parser.next += 1;
        let right = parser.expression(COMPARISON + 1)?;
        comparisons.push(bounded(Node::Binary(operator, [left, right.clone()]))?);
        left = right;
    }
    parser.end()?;
    if comparisons.is_empty() {
        return Err("expected a comparison, such as `start < stop`".to_owned());
    }
    bounded(Node::List(comparisons))
}

/// An operator's precedence and meaning.
fn infix(token: &str) -> Option<(u8, Operator)> {
    Some(match token {
        "<" => (COMPARISON, |a, b| f64::from(a < b)),
        "<=" => (COMPARISON, |a, b| f64::from(a <= b)),
        ">" => (COMPARISON, |a, b| f64::from(a > b)),
        ">=" => (COMPARISON, |a, b| f64::from(a >= b)),
        "==" => (COMPARISON, |a, b| f64::from(a == b)),
        "!=" => (COMPARISON, |a, b| f64::from(a != b)),
        "+" => (2, |a, b| a + b),
        "-" => (2, |a, b| a - b),
        "*" => (3, |a, b| a * b),
        "/" => (3, |a, b| a / b),
        "%" => (3, f64::rem_euclid),
        "^" | "**" => (NEGATION + 1, f64::powf),
        _ => return None,
    })
}

fn number(value: f64) -> Expression {
    Expression::numbers(vec![value])
}

fn bounded(node: Node) -> Result<Expression, String> {
    let expression = Expression::new(node);
    if expression.terms > limits::EXPRESSION_TERMS {
        return Err(format!("the expression has more than {} terms", limits::EXPRESSION_TERMS));
    }
    Ok(expression)
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    next: usize,
    depth: usize,
    scope: &'a Scope,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, scope: &'a Scope) -> Self {
        Self { tokens: TOKEN.find_iter(text).map(|token| token.as_str()).collect(), next: 0, depth: 0, scope }
    }

    fn end(&self) -> Result<(), String> {
        match self.peek() {
            "" => Ok(()),
            extra => Err(format!("unexpected `{}`", excerpt(extra))),
        }
    }

    /// The next token, empty at the end.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).copied().unwrap_or_default()
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn expression(&mut self, loosest: u8) -> Result<Expression, String> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(format!(
                "the expression is nested deeper than the limit of {} levels",
                limits::NESTING
            ));
        }
        let mut left = self.operand()?;
        while let Some((precedence, operator)) = infix(self.peek()).filter(|found| found.0 >= loosest) {
            self.next += 1;
            // Powers group from the right, everything else from the left.
            let right = self.expression(precedence + u8::from(precedence < NEGATION))?;
            left = bounded(Node::Binary(operator, [left, right]))?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression, String> {
        if self.accept("-") {
            return bounded(Node::Binary(|a, b| a - b, [number(0.0), self.expression(NEGATION)?]));
        }
        self.accept("+");
        let mut operand = self.atom()?;
        while self.accept("[") {
            let first = if self.peek() == ":" { number(1.0) } else { self.expression(0)? };
            let last = match (self.accept(":"), self.peek()) {
                (false, _) => first.clone(),
                (true, "]") => number(-1.0),
                (true, _) => self.expression(0)?,
            };
            self.expect("]")?;
            operand = bounded(Node::Slice([operand, first, last]))?;
        }
        Ok(operand)
    }

    fn atom(&mut self) -> Result<Expression, String> {
        let token = self.peek();
        self.next += 1;
        match token.chars().next() {
            None => Err("the expression ends too soon".to_owned()),
            Some('(') => {
                let inner = self.expression(0)?;
                self.expect(")").map(|()| inner)
            }
            Some('[') => bounded(Node::List(self.arguments("]")?)),
            Some('0'..='9' | '.') => {
                let value = token.replace(['d', 'D'], "e").parse();
                value.map(number).map_err(|_| format!("`{}` is not a number", excerpt(token)))
            }
            Some(first) if first.is_alphabetic() || first == '_' => self.name(token),
            Some(_) => Err(format!("unexpected `{}`", excerpt(token))),
        }
    }

    fn name(&mut self, name: &str) -> Result<Expression, String> {
        if self.accept("(") {
            let arguments = self.arguments(")")?;
            return bounded(Node::Call(functions::find(name, arguments.len())?, arguments));
        }
        match self.scope.get(name) {
            Some(known) => Ok(known.clone()),
            None if name == "pi" => Ok(number(std::f64::consts::PI)),
            None => {
                let advice = suggest(name, self.scope.keys().map(String::as_str));
                Err(format!("unknown name `{}`; {advice}", excerpt(name)))
            }
        }
    }

    fn arguments(&mut self, closing: &str) -> Result<Vec<Expression>, String> {
        let mut arguments = vec![self.expression(0)?];
        while self.accept(",") {
            arguments.push(self.expression(0)?);
        }
        self.expect(closing).map(|()| arguments)
    }
}
