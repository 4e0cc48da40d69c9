//! The values of the expression language, and its functions.

use crate::base::error::{excerpt, suggest};
use crate::base::limits;
use crate::base::math::stats;

pub type Operator = fn(f64, f64) -> f64;

/// What a missing value does to a function of many values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Gaps {
    #[default]
    Spoil,
    PassOver,
}

/// Rows of `width` numbers. A plain list has width 1; reductions and slices work down the rows.
pub struct Value {
    pub numbers: Vec<f64>,
    width: usize,
}

impl Value {
    pub fn list(numbers: Vec<f64>) -> Self {
        Self { numbers, width: 1 }
    }

    pub fn join(parts: &[Self]) -> Result<Self, String> {
        within_limit(parts.iter().map(|part| part.numbers.len() as f64).sum())?;
        Ok(Self::list(parts.iter().flat_map(|part| &part.numbers).copied().collect()))
    }

    pub fn scalar(&self) -> Result<f64, String> {
        match self.numbers[..] {
            [only] => Ok(only),
            _ => Err(format!("expected one number, found {}", self.numbers.len())),
        }
    }

    /// Element by element; a single number, or a single row, is repeated to fit.
    pub fn combine(&self, other: &Self, operator: Operator) -> Result<Self, String> {
        let size = |value: &Self| (value.numbers.len() != 1, value.numbers.len(), value.width);
        let (small, large) = if size(self) < size(other) { (self, other) } else { (other, self) };
        let length = large.numbers.len();
        if ![1, length, large.width].contains(&small.numbers.len()) {
            return Err(format!("cannot combine {} values with {}", self.numbers.len(), other.numbers.len()));
        }
        let pairs = self.numbers.iter().cycle().zip(other.numbers.iter().cycle());
        // A comparison, or `max`, would turn a missing value into a number.
        let apply = |(a, b): (&f64, &f64)| if a.is_nan() || b.is_nan() { f64::NAN } else { operator(*a, *b) };
        Ok(Self { numbers: pairs.take(length).map(apply).collect(), width: large.width })
    }

    pub fn slice(&self, first: f64, last: f64) -> Result<Self, String> {
        let rows = self.numbers.len() / self.width;
        let (first, last) = (position(first, rows)?, position(last, rows)?);
        if first > last {
            return Err("the slice ends before it begins".to_owned());
        }
        let numbers = self.numbers[first * self.width..(last + 1) * self.width].to_vec();
        Ok(Self { numbers, width: if first == last { 1 } else { self.width } })
    }

    fn columns(&self) -> impl Iterator<Item = Vec<f64>> {
        (0..self.width).map(|start| self.numbers.iter().skip(start).step_by(self.width).copied().collect())
    }

    fn down_columns(&self, map: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        let columns: Vec<Vec<f64>> = self.columns().map(|column| map(&column)).collect();
        let rows = columns[0].len();
        let numbers = (0..rows).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        Self { numbers, width: if rows == 1 { 1 } else { self.width } }
    }
}

/// The offset of a position that counts from 1, or back from -1.
pub fn position(typed: f64, length: usize) -> Result<usize, String> {
    let offset = if typed < 0.0 { length as f64 + typed } else { typed - 1.0 };
    if offset.fract() == 0.0 && (0.0..length as f64).contains(&offset) {
        Ok(offset as usize)
    } else {
        Err(format!("there is no position {typed} among {length}; positions count from 1"))
    }
}

fn within_limit(length: f64) -> Result<(), String> {
    if length <= limits::VALUES as f64 { Ok(()) } else { Err(format!("more than {} values", limits::VALUES)) }
}

#[derive(Debug)]
pub enum Function {
    Each(fn(f64) -> f64),
    Pairwise(Operator),
    Reduce(fn(&[f64]) -> f64),
    /// A reduction for each value of the second argument.
    ReduceAt(fn(&[f64], f64) -> f64),
    /// The position of the value that a reduction picks.
    Locate(fn(&[f64]) -> f64),
    Sequence(fn(&[f64], Gaps) -> Vec<f64>),
    Other(usize, fn(&[Value]) -> Result<Value, String>),
}

use Function::{Each, Locate, Other, Pairwise, Reduce, ReduceAt, Sequence};

static FUNCTIONS: &[(&str, Function)] = &[
    ("abs", Each(f64::abs)),
    ("sqrt", Each(f64::sqrt)),
    ("exp", Each(f64::exp)),
    ("log", Each(f64::ln)),
    ("log10", Each(f64::log10)),
    ("log1p", Each(f64::ln_1p)),
    ("sin", Each(f64::sin)),
    ("cos", Each(f64::cos)),
    ("tan", Each(f64::tan)),
    ("atan", Each(f64::atan)),
    ("tanh", Each(f64::tanh)),
    ("floor", Each(f64::floor)),
    ("ceil", Each(f64::ceil)),
    ("round", Each(f64::round)),
    ("min", Pairwise(f64::min)),
    ("max", Pairwise(f64::max)),
    ("sum", Reduce(|x| x.iter().sum())),
    ("count", Reduce(|x| x.len() as f64)),
    ("mean", Reduce(stats::mean)),
    ("var", Reduce(stats::variance)),
    ("sd", Reduce(stats::sd)),
    ("median", Reduce(|x| stats::quantile(&stats::sorted(x), 0.5))),
    ("min", Reduce(|x| stats::range(x).0)),
    ("max", Reduce(|x| stats::range(x).1)),
    ("argmin", Locate(|x| stats::range(x).0)),
    ("argmax", Locate(|x| stats::range(x).1)),
    ("first", Reduce(|x| x.first().copied().unwrap_or(f64::NAN))),
    ("last", Reduce(|x| x.last().copied().unwrap_or(f64::NAN))),
    ("quantile", ReduceAt(quantile)),
    ("autocorr", ReduceAt(autocorrelation)),
    ("diff", Sequence(|x, _| x.windows(2).map(|pair| pair[1] - pair[0]).collect())),
    ("cumsum", Sequence(cumulative_sum)),
    ("sort", Sequence(sorted)),
    ("blocks", Other(2, blocks)),
    ("transpose", Other(1, transpose)),
    ("range", Other(2, range)),
    ("range", Other(3, range)),
];

pub fn find(name: &str, arguments: usize) -> Result<&'static Function, String> {
    let named = || FUNCTIONS.iter().filter(|entry| entry.0 == name).map(|entry| &entry.1);
    named().find(|function| function.arity() == arguments).ok_or_else(|| match named().next() {
        Some(function) => format!("`{name}` takes {} argument(s), not {arguments}", function.arity()),
        None => {
            let advice = suggest(name, FUNCTIONS.iter().map(|entry| entry.0));
            format!("unknown function `{}`; {advice}", excerpt(name))
        }
    })
}

impl Function {
    fn arity(&self) -> usize {
        match self {
            Each(_) | Reduce(_) | Locate(_) | Sequence(_) => 1,
            Pairwise(_) | ReduceAt(_) => 2,
            Other(arity, _) => *arity,
        }
    }

    pub fn apply(&self, arguments: &[Value], gaps: Gaps) -> Result<Value, String> {
        let x = &arguments[0];
        // Also a reduction such as `max`, which would pass over a missing value by itself.
        let is_spoilt = |column: &[f64]| match gaps {
            Gaps::Spoil => column.iter().any(|value| value.is_nan()),
            Gaps::PassOver => !column.is_empty() && column.iter().all(|value| value.is_nan()),
        };
        let unless_spoilt = |column: &[f64], result: f64| if is_spoilt(column) { f64::NAN } else { result };
        match self {
            Each(map) => Ok(Value { numbers: x.numbers.iter().copied().map(map).collect(), width: x.width }),
            Pairwise(operator) => x.combine(&arguments[1], *operator),
            Reduce(reduce) => {
                Ok(x.down_columns(|column| vec![unless_spoilt(column, reduce(&present(column)))]))
            }
            Locate(locate) => {
                Ok(x.down_columns(|column| vec![unless_spoilt(column, position_of(column, locate(column)))]))
            }
            ReduceAt(reduce) => {
                let points = &arguments[1].numbers;
                within_limit((points.len() * x.width) as f64)?;
                Ok(x.down_columns(|column| {
                    points.iter().map(|at| unless_spoilt(column, reduce(column, *at))).collect()
                }))
            }
            Sequence(map) => Ok(x.down_columns(|column| map(column, gaps))),
            Other(_, apply) => apply(arguments),
        }
    }
}

fn present(x: &[f64]) -> Vec<f64> {
    x.iter().copied().filter(|value| !value.is_nan()).collect()
}

fn position_of(x: &[f64], value: f64) -> f64 {
    x.iter().position(|&candidate| candidate == value).map_or(f64::NAN, |offset| offset as f64 + 1.0)
}

fn quantile(x: &[f64], probability: f64) -> f64 {
    if (0.0..=1.0).contains(&probability) {
        stats::quantile(&stats::sorted(&present(x)), probability)
    } else {
        f64::NAN
    }
}

fn autocorrelation(x: &[f64], lag: f64) -> f64 {
    if lag.fract() != 0.0 || !(0.0..x.len() as f64).contains(&lag) {
        return f64::NAN;
    }
    let centre = stats::mean(&present(x));
    let centred: Vec<f64> = x.iter().map(|value| if value.is_nan() { 0.0 } else { value - centre }).collect();
    stats::dot(&centred[lag as usize..], &centred[..x.len() - lag as usize]) / stats::dot(&centred, &centred)
}

/// Any rank could be a missing value's. If gaps are passed over, they come last.
fn sorted(x: &[f64], gaps: Gaps) -> Vec<f64> {
    let mut sorted = stats::sorted(&present(x));
    if gaps == Gaps::Spoil && sorted.len() < x.len() {
        sorted.clear();
    }
    sorted.resize(x.len(), f64::NAN);
    sorted
}

fn cumulative_sum(x: &[f64], gaps: Gaps) -> Vec<f64> {
    let running = x.iter().scan(0.0, |total, value| {
        let sum = *total + value;
        *total = if value.is_nan() && gaps == Gaps::PassOver { *total } else { sum };
        Some(sum)
    });
    running.collect()
}

fn blocks(arguments: &[Value]) -> Result<Value, String> {
    let (numbers, width) = (&arguments[0].numbers, arguments[1].scalar()?);
    if width.fract() != 0.0
        || !(1.0..=numbers.len() as f64).contains(&width)
        || numbers.len() as f64 % width != 0.0
    {
        return Err(format!("{} values do not divide into blocks of {width}", numbers.len()));
    }
    Ok(Value { numbers: numbers.clone(), width: width as usize })
}

fn transpose(arguments: &[Value]) -> Result<Value, String> {
    let x = &arguments[0];
    Ok(Value { numbers: x.columns().flatten().collect(), width: (x.numbers.len() / x.width).max(1) })
}

/// From the first argument to the second, both included, in steps of the third or of 1.
fn range(arguments: &[Value]) -> Result<Value, String> {
    let (first, last) = (arguments[0].scalar()?, arguments[1].scalar()?);
    let step = arguments.get(2).map_or(Ok(1.0), Value::scalar)?;
    // The slack keeps an end such as 0.3, which steps of 0.1 miss by a rounding error.
    let steps = ((last - first) / step + 1e-9).floor();
    within_limit(steps)?;
    if steps < 0.0 {
        return Err(format!("steps of {step} never lead from {first} to {last}"));
    }
    Ok(Value::list((0..=steps as usize).map(|index| first + index as f64 * step).collect()))
}
