//! Arithmetic over columns: its parser, and its value at a point and over a box.

use indexmap::IndexSet;

use crate::limits;

/// A parsed formula.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expression {
    Number(f64),
    /// One of the formula's columns, numbered in order of appearance.
    Column(usize),
    Operation(Operator, Box<[Self; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// The least and the greatest of some numbers.
pub(super) type Interval = [f64; 2];

/// How a divisor meets zero in a box.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pole {
    Everywhere,
    Somewhere,
}

impl Expression {
    /// The expression, and the names of its columns.
    pub(super) fn parse(text: &str) -> Result<(Self, Vec<String>), String> {
        let length = text.chars().count();
        if length > limits::FORMULA_LENGTH {
            return Err(format!("`formula` may be at most {} characters long; got {length}", limits::FORMULA_LENGTH));
        }
        let mut parser = Parser { rest: text.trim_start(), columns: IndexSet::new() };
        let expression = parser.sum(0)?;
        match (parser.rest.is_empty(), parser.columns.is_empty()) {
            (false, _) => Err(parser.expected("one of + - * /")),
            (true, true) => Err("`formula` reads no column, so it would be a constant; name one".into()),
            (true, false) => Ok((expression, parser.columns.into_iter().map(str::to_owned).collect())),
        }
    }

    /// NaN where a column is, or a divisor is zero.
    pub(crate) fn value(&self, column: &impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Column(at) => column(*at),
            Self::Operation(operator, sides) => match (operator, sides[0].value(column), sides[1].value(column)) {
                (Operator::Add, left, right) => left + right,
                (Operator::Subtract, left, right) => left - right,
                (Operator::Multiply, left, right) => left * right,
                (Operator::Divide, _, 0.0) => f64::NAN,
                (Operator::Divide, left, right) => left / right,
            },
        }
    }

    /// Every part of it that another is divided by.
    pub(crate) fn divisors(&self) -> Vec<&Self> {
        let Self::Operation(operator, sides) = self else { return Vec::new() };
        let own = (*operator == Operator::Divide).then_some(&sides[1]);
        sides.iter().flat_map(Self::divisors).chain(own).collect()
    }

    /// An interval that holds its value while each column stays in its own.
    pub(super) fn over(&self, column: &impl Fn(usize) -> Interval) -> Result<Interval, Pole> {
        match self {
            Self::Number(number) => Ok([*number; 2]),
            Self::Column(at) => Ok(column(*at)),
            Self::Operation(operator, sides) => match (operator, sides[0].over(column)?, sides[1].over(column)?) {
                (Operator::Add, left, [low, high]) => Ok([left[0] + low, left[1] + high]),
                (Operator::Subtract, left, [low, high]) => Ok([left[0] - high, left[1] - low]),
                (Operator::Multiply, left, right) => Ok(extremes(left, right, |a, b| a * b)),
                (Operator::Divide, _, [0.0, 0.0]) => Err(Pole::Everywhere),
                (Operator::Divide, left, right @ [low, high]) if low > 0.0 || high < 0.0 => {
                    Ok(extremes(left, right, |a, b| a / b))
                }
                (Operator::Divide, ..) => Err(Pole::Somewhere),
            },
        }
    }
}

/// The range of a function whose extremes lie at the corners.
pub(super) fn extremes([a, b]: Interval, [c, d]: Interval, of: fn(f64, f64) -> f64) -> Interval {
    let corners = [of(a, c), of(a, d), of(b, c), of(b, d)];
    [corners.into_iter().fold(f64::NAN, f64::min), corners.into_iter().fold(f64::NAN, f64::max)]
}

/// Recursive descent. `depth` counts the brackets and signs that are open.
struct Parser<'a> {
    rest: &'a str,
    columns: IndexSet<&'a str>,
}

type Parsed = Result<Expression, String>;

impl<'a> Parser<'a> {
    fn sum(&mut self, depth: usize) -> Parsed {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], |parser| parser.product(depth))
    }

    fn product(&mut self, depth: usize) -> Parsed {
        self.chain([('*', Operator::Multiply), ('/', Operator::Divide)], |parser| parser.factor(depth))
    }

    fn chain(&mut self, operators: [(char, Operator); 2], operand: impl Fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|&(symbol, _)| self.skips(symbol)) {
            left = Expression::Operation(operator, Box::new([left, operand(self)?]));
        }
        Ok(left)
    }

    fn factor(&mut self, depth: usize) -> Parsed {
        if depth > limits::FORMULA_NESTING {
            return Err(format!("`formula` may nest brackets and signs at most {} deep", limits::FORMULA_NESTING));
        }
        if self.skips('-') {
            let sides = [Expression::Number(-1.0), self.factor(depth + 1)?];
            return Ok(Expression::Operation(Operator::Multiply, Box::new(sides)));
        }
        if self.skips('(') {
            let inner = self.sum(depth + 1)?;
            return if self.skips(')') { Ok(inner) } else { Err(self.expected("one of + - * / or a closing bracket")) };
        }
        let name = match self.rest.chars().next() {
            Some('0'..='9' | '.') => return self.number(),
            Some('`') => match self.rest[1..].find('`') {
                Some(length @ 1..) => &self.take(length + 2)[1..=length],
                _ => return Err(self.expected("a name between two backticks")),
            },
            Some(first) if first.is_alphabetic() || first == '_' => self.take(self.word_end(0)),
            _ => return Err(self.expected("a column, a number or an opening bracket")),
        };
        Ok(Expression::Column(self.columns.insert_full(name).0))
    }

    fn number(&mut self) -> Parsed {
        let mut end = self.word_end(0);
        if self.rest[..end].ends_with(['e', 'E']) && self.rest[end..].starts_with(['+', '-']) {
            end = self.word_end(end + 1);
        }
        let number = self.rest[..end].parse().ok().filter(|&number| number <= limits::MAGNITUDE);
        let number = number.ok_or_else(|| self.expected(&format!("a number up to {:e}", limits::MAGNITUDE)))?;
        self.take(end);
        Ok(Expression::Number(number))
    }

    fn word_end(&self, start: usize) -> usize {
        let is_inside = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
        self.rest.len() - self.rest[start..].trim_start_matches(is_inside).len()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        taken
    }

    fn skips(&mut self, symbol: char) -> bool {
        self.rest.starts_with(symbol) && !self.take(1).is_empty()
    }

    fn expected(&self, what: &str) -> String {
        let place = match self.rest {
            "" => "its end".to_owned(),
            rest => format!("{:?}", String::from_iter(rest.chars().take(20))),
        };
        format!(
            "`formula` needs {what} at {place}. It takes + - * /, brackets, numbers and columns; put a name that has \
             spaces or signs between backticks"
        )
    }
}
