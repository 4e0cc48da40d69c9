//! Arithmetic on vectors, for derived values, placeholders, noise scales and summaries.

mod functions;
mod parse;

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

pub use functions::Gaps;
use functions::{Function, Operator, Value};

/// What an expression's names stand for in one evaluation.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub theta: &'a [f64],
    pub seed: u32,
    pub outputs: &'a [Vec<f64>],
}

/// The names that an expression may use.
pub type Scope = IndexMap<String, Expression>;

#[derive(Clone, Debug)]
pub struct Expression {
    node: Arc<Node>,
    terms: usize,
}

#[derive(Debug)]
enum Node {
    Numbers(Vec<f64>),
    Parameters(Range<usize>),
    Seed,
    Output(usize),
    List(Vec<Expression>),
    Binary(Operator, [Expression; 2]),
    Call(&'static Function, Vec<Expression>),
    /// The operand, then the first and last row to keep.
    Slice([Expression; 3]),
}

impl Node {
    fn children(&self) -> &[Expression] {
        match self {
            Self::Numbers(_) | Self::Parameters(_) | Self::Seed | Self::Output(_) => &[],
            Self::List(children) | Self::Call(_, children) => children,
            Self::Binary(_, children) => children,
            Self::Slice(children) => children,
        }
    }
}

impl Expression {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, String> {
        parse::parse(text, scope)
    }

    /// One or more comparisons in a row, as in `0 < a < b`. It is 1 where all hold.
    pub fn parse_condition(text: &str, scope: &Scope) -> Result<Self, String> {
        parse::parse_condition(text, scope)
    }

    /// A single value, that many times. A list stays as it is, and must be as long.
    pub fn repeated_to(self, length: usize) -> Self {
        Self::new(Node::Binary(|value, _| value, [self, Self::numbers(vec![0.0; length])]))
    }

    pub fn numbers(values: Vec<f64>) -> Self {
        Self::new(Node::Numbers(values))
    }

    pub fn parameters(columns: Range<usize>) -> Self {
        Self::new(Node::Parameters(columns))
    }

    pub fn seed() -> Self {
        Self::new(Node::Seed)
    }

    pub fn output(index: usize) -> Self {
        Self::new(Node::Output(index))
    }

    fn new(node: Node) -> Self {
        let terms = 1 + node.children().iter().map(|child| child.terms).sum::<usize>();
        Self { node: Arc::new(node), terms }
    }

    /// The columns of θ, if this is nothing but a parameter or a part of one.
    pub fn as_parameters(&self) -> Option<Range<usize>> {
        match &*self.node {
            Node::Parameters(columns) => Some(columns.clone()),
            Node::Slice([operand, first, last]) => {
                let columns = operand.as_parameters()?;
                let position = |end: &Self| match &*end.node {
                    Node::Numbers(numbers) => functions::position(*numbers.first()?, columns.len()).ok(),
                    _ => None,
                };
                Some(columns.start + position(first)?..columns.start + position(last)? + 1)
            }
            _ => None,
        }
    }

    /// The columns of θ that it reads, perhaps more than once.
    pub fn columns(&self) -> Vec<usize> {
        match &*self.node {
            Node::Parameters(columns) => columns.clone().collect(),
            node => node.children().iter().flat_map(Self::columns).collect(),
        }
    }

    pub fn is_seed(&self) -> bool {
        matches!(*self.node, Node::Seed)
    }

    pub fn is_constant(&self) -> bool {
        !self.any(&|node| matches!(node, Node::Parameters(_) | Node::Seed | Node::Output(_)))
    }

    /// The lists of two or more numbers that it reads.
    pub fn lists(&self) -> Vec<&[f64]> {
        match &*self.node {
            Node::Numbers(numbers) if numbers.len() > 1 => vec![numbers],
            node => node.children().iter().flat_map(Self::lists).collect(),
        }
    }

    pub fn is_output(&self, index: usize) -> bool {
        matches!(*self.node, Node::Output(own) if own == index)
    }

    pub fn uses_outputs(&self) -> bool {
        self.any(&|node| matches!(node, Node::Output(_)))
    }

    pub fn uses_seed(&self) -> bool {
        self.any(&|node| matches!(node, Node::Seed))
    }

    pub fn uses_parameter(&self, column: usize) -> bool {
        self.any(&|node| matches!(node, Node::Parameters(columns) if columns.contains(&column)))
    }

    pub fn uses_output(&self, index: usize) -> bool {
        self.any(&|node| matches!(node, Node::Output(used) if *used == index))
    }

    fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(&self.node) || self.node.children().iter().any(|child| child.any(test))
    }

    pub fn evaluate(&self, inputs: Inputs) -> Result<Vec<f64>, String> {
        self.evaluate_with(inputs, Gaps::Spoil)
    }

    pub fn evaluate_with(&self, inputs: Inputs, gaps: Gaps) -> Result<Vec<f64>, String> {
        Ok(self.value(inputs, gaps)?.numbers)
    }

    fn value(&self, inputs: Inputs, gaps: Gaps) -> Result<Value, String> {
        let operands: Vec<Value> =
            self.node.children().iter().map(|child| child.value(inputs, gaps)).collect::<Result<_, _>>()?;
        match &*self.node {
            Node::Numbers(numbers) => Ok(Value::list(numbers.clone())),
            Node::Parameters(columns) => Ok(Value::list(inputs.theta[columns.clone()].to_vec())),
            Node::Seed => Ok(Value::list(vec![f64::from(inputs.seed)])),
            Node::Output(index) => Ok(Value::list(inputs.outputs[*index].clone())),
            Node::List(_) => Value::join(&operands),
            Node::Binary(operator, _) => operands[0].combine(&operands[1], *operator),
            Node::Call(function, _) => function.apply(&operands, gaps),
            Node::Slice(_) => operands[0].slice(operands[1].scalar()?, operands[2].scalar()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(text: &str) -> Result<Vec<f64>, String> {
        let scope = Scope::from([
            ("a".to_owned(), Expression::parameters(0..1)),
            ("v".to_owned(), Expression::parameters(1..3)),
            ("x".to_owned(), Expression::output(0)),
        ]);
        let outputs = [vec![1.0, 4.0, 2.0, 8.0, 3.0, 0.0]];
        Expression::parse(text, &scope)?.evaluate(Inputs {
            theta: &[2.0, 5.0, 7.0],
            seed: 1,
            outputs: &outputs,
        })
    }

    #[test]
    fn expressions_have_their_usual_values() {
        let cases: [(&str, &[f64]); 20] = [
            ("1/2 + a*3", &[6.5]),
            ("-a^2", &[-4.0]),
            ("2**3**2", &[512.0]),
            ("10 - 4 - 3", &[3.0]),
            ("2^-1 + 1e1 + 1d-1*0", &[10.5]),
            ("v[2] / v[1]", &[1.4]),
            ("x[2:3] * a", &[8.0, 4.0]),
            ("[min(x), max(x), argmax(x), last(x), x[-2]]", &[0.0, 8.0, 4.0, 0.0, 3.0]),
            ("max(v, 6)", &[6.0, 7.0]),
            ("diff(x[:3])", &[3.0, -2.0]),
            ("cumsum(x[4:])", &[8.0, 11.0, 11.0]),
            ("mean(blocks(x, 2))", &[2.0, 4.0]),
            ("sum(transpose(blocks(x, 2)))", &[5.0, 10.0, 3.0]),
            ("blocks(x, 2)[1] - blocks(x, 2)[2:]", &[-1.0, -4.0, -2.0, 4.0]),
            ("quantile(x, [0, 0.5])", &[0.0, 2.5]),
            ("var(x)", &[8.0]),
            ("autocorr(x, 1)", &[-0.2]),
            ("mean(x > 2)", &[0.5]),
            ("range(0, 1, 0.5)", &[0.0, 0.5, 1.0]),
            ("log10(100) + 7 % 4", &[5.0]),
        ];
        for (text, expected) in cases {
            assert_eq!(evaluate(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = format!("{}1{}", "(".repeat(100), ")".repeat(100));
        let long = "1+".repeat(5000) + "1";
        for (text, cause) in [
            ("A + 1", "did you mean `a`"),
            ("maen(x)", "did you mean `mean`"),
            ("x + v", "6 values with 2"),
            ("x[0]", "count from 1"),
            ("(a", "expected `)`"),
            ("a b", "unexpected `b`"),
            ("blocks(x, 4)", "blocks of 4"),
            ("range(0, 1e300)", "more than"),
            (&deep, "nested"),
            (&long, "terms"),
        ] {
            let error = evaluate(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
