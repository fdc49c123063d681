//! From a row's cells to encoded values, and whether training covers them.
//!
//! Feature n becomes `height_n` and `level_n`, of which one is null. Both are for a cell that `predict` would refuse.

use super::dialect::{Dialect, Step, case, double, identifier, number};
use crate::data::{Kind, MISSING_WORDS};
use crate::encode::{Encoder, Value, label_key};
use crate::label::{YES_NO_AMONG_NUMBERS, spelling};
use crate::limits;
use crate::spec::{Expression, Feature, Formula, Matching, Operator, Role, Shape, Symbol};

/// Short enough, with the limit on a cell's length, that no cast overflows.
const NUMBER: &str = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2})?$";
const LONGEST_NUMBER: usize = 60;
/// A decimal's sign, whole part and fraction, without idle zeros.
const DECIMAL: &str = "^(?:[+]|(-))?0*(0|[1-9][0-9]*)(?:[.]0*|([.][0-9]*[1-9])0*)?$";

pub(super) fn height(feature: usize) -> String {
    format!("height_{}", feature + 1)
}

pub(super) fn level(feature: usize) -> String {
    format!("level_{}", feature + 1)
}

/// Whether a height is in a closed range, and in none of its open holes.
pub(super) fn is_within(height: &str, [low, high]: [f64; 2], holes: impl Iterator<Item = [f64; 2]>) -> String {
    let holes = holes.map(|[low, high]| format!(" AND ({height} <= {} OR {height} >= {})", number(low), number(high)));
    format!("({height} BETWEEN {} AND {}{})", number(low), number(high), holes.collect::<String>())
}

/// The steps that encode every feature.
pub(super) struct Cells<'a> {
    encoder: &'a Encoder,
    dialect: Dialect,
    texts: Step,
    parsed: Step,
    encoded: Step,
    formulas: Step,
    worked_out: Step,
    /// For each feature, whether training covers its value.
    covered: Vec<String>,
}

impl<'a> Cells<'a> {
    /// Adds the features' columns to `source`. Returns the steps that follow, and each feature's condition of support.
    pub(crate) fn read(encoder: &'a Encoder, dialect: Dialect, source: &mut Step) -> ([Step; 5], Vec<String>) {
        let mut cells = Self {
            encoder,
            dialect,
            texts: Step::new("texts", "Each cell without idle spaces."),
            parsed: Step::new("parsed", "The number that it spells, or its key as a label."),
            encoded: Step::new("encoded", "A quantity's height (capped, and negated if decreasing), or else a level."),
            formulas: Step::new(
                "formulas",
                "Each formula's result: null if an input is no quantity, or a divisor is zero.",
            ),
            worked_out: Step::new("worked_out", "Its height or level."),
            covered: Vec::new(),
        };
        for (position, feature) in encoder.spec().features().iter().enumerate() {
            if let Some(formula) = feature.formula() {
                cells.add_formula(position, feature, formula);
                continue;
            }
            // Through text, any type of column will do, and a REAL is the decimal that it prints as.
            let cell =
                source.add(format!("cell_{}", position + 1), format!("CAST({} AS TEXT)", identifier(&feature.name)));
            cells.add(position, feature, &cell);
        }
        ([cells.texts, cells.parsed, cells.encoded, cells.formulas, cells.worked_out], cells.covered)
    }

    fn add(&mut self, position: usize, feature: &Feature, cell: &str) {
        let spaced = match feature.kind() {
            Kind::Number => cell.to_owned(),
            Kind::Text | Kind::Mixed => format!("regexp_replace({cell}, '[[:space:]]+', ' ', 'g')"),
        };
        let text = self.texts.add(format!("text_{}", position + 1), format!("coalesce(trim({spaced}), '')"));
        let mut named = Vec::from_iter(self.named_missing(feature, &text).map(|when| (when, feature.missing_value())));
        named.extend(self.labels(position, feature, &text));
        let mut quantity = None;
        if feature.kind() == Kind::Text {
            named.push((format!("{text} = ''"), feature.missing_value()));
        } else {
            let words = MISSING_WORDS.map(|word| self.dialect.text(&word.to_ascii_lowercase())).join(", ");
            named.push((format!("lower({text}) IN ({words})"), feature.missing_value()));
            let parsed = self.parsed.add(format!("number_{}", position + 1), parse(&text));
            let codes = feature.special.iter().filter_map(|code| code.number());
            named.extend(codes.map(|code| (format!("{parsed} = {}", number(code)), Value::of_number(feature, code))));
            quantity = Some((format!("abs({parsed}) <= {}", number(limits::MAGNITUDE)), height_of(feature, &parsed)));
        }
        self.encode(position, feature, &named, quantity);
    }

    fn add_formula(&mut self, position: usize, feature: &Feature, formula: &Formula) {
        let (features, most) = (self.encoder.spec().features(), number(limits::MAGNITUDE));
        let input = |column: usize| {
            let at = formula.inputs[column].raw;
            let sign = if features[at].sign() < 0.0 { "-" } else { "" };
            format!("CASE WHEN abs({0}) <= {most} THEN {sign}{0} END", height(at))
        };
        let result = self.formulas.add(format!("result_{}", position + 1), arithmetic(&formula.expression, &input));
        let limited = format!("greatest(least({result}, {most}), -{most})");
        let missing = [(format!("{result} IS NULL"), feature.missing_value())];
        self.encode(position, feature, &missing, Some(("TRUE".into(), height_of(feature, &limited))));
    }

    /// Adds a feature's height, level and support, from the condition for each `named` value and for a `quantity`.
    fn encode(
        &mut self,
        position: usize,
        feature: &Feature,
        named: &[(String, Value)],
        quantity: Option<(String, String)>,
    ) {
        let is_category = feature.shape == Shape::Categorical;
        let unseen = is_category.then(|| self.encoder.profiles()[position].categories.len() + 1);
        let or_null = |text: Option<String>| text.unwrap_or_else(|| "NULL".into());
        let heights = named
            .iter()
            .filter(|_| !is_category)
            .map(|(when, value)| (when.clone(), or_null(value.level().is_none().then(|| number(value.height())))));
        // An offset that is missing cannot be read.
        let level_of = |value: &Value| value.level().filter(|_| feature.role != Role::Offset).map(|at| at.to_string());
        let levels = named.iter().map(|(when, value)| (when.clone(), or_null(level_of(value))));
        let step = if feature.formula().is_some() { &mut self.worked_out } else { &mut self.encoded };
        step.add(height(position), double(&case(heights.chain(quantity), "NULL")));
        let levels = case(levels, &or_null(unseen.map(|level| level.to_string())));
        step.add(level(position), format!("CAST({levels} AS INTEGER)"));
        self.covered.push(self.support(position, feature, named.iter().map(|&(_, value)| value)));
    }

    /// The condition for the cells that the model's notation names as missing, if there are any.
    fn named_missing(&self, feature: &Feature, text: &str) -> Option<String> {
        let (notation, is_label) = (self.encoder.notation(), feature.kind() == Kind::Text);
        let word = |word: &String| {
            let word = if feature.kind() == Kind::Number { word.clone() } else { spelling(word) };
            format!("{} = {}", ascii_lower(text), self.dialect.text(&word.to_ascii_lowercase()))
        };
        let parsed = if is_label { case([plain_number(text)], "NULL") } else { parse(text) };
        let numbers = notation.missing_numbers().filter(|code| code.is_finite());
        let ways = notation.missing.iter().map(word).chain(numbers.map(|code| format!("{parsed} = {}", number(code))));
        (!notation.missing.is_empty()).then(|| format!("({})", Vec::from_iter(ways).join(" OR ")))
    }

    /// The condition for each category, grade and code that is a word, with its value.
    ///
    /// A key here folds less than [`label_key`] does, and in no way that depends on the database's locale. So a cell
    /// matches only a label that `predict` would match it with.
    fn labels(&mut self, position: usize, feature: &Feature, text: &str) -> Vec<(String, Value)> {
        let categories = self.encoder.profiles()[position].categories.iter().enumerate();
        let categories =
            categories.map(|(at, label)| (label, Value::from_level(1 + at), self.encoder.matching(position, at)));
        let matching = feature.labels.unwrap_or_default();
        let grades = feature
            .order
            .iter()
            .zip(0..)
            .map(|(label, at)| (label, Value::of_number(feature, f64::from(at)), matching));
        let words = feature.special.iter().enumerate().filter_map(|(at, code)| match &code.value {
            Symbol::Text(word) => Some((word, feature.code_value(at), matching)),
            Symbol::Number(_) => None,
        });
        let key = format!("key_{}", position + 1);
        let condition = |(label, value, matching): (&String, Value, Matching)| {
            let (column, mut spellings) = match matching {
                Matching::Exact => (text, vec![spelling(label)]),
                Matching::Loose => (key.as_str(), vec![label_key(label), spelling(label).to_ascii_lowercase()]),
            };
            spellings.dedup();
            spellings.extend(self.encoder.synonyms(position, label).map(str::to_owned));
            let spellings: Vec<String> = spellings.iter().map(|spelling| self.dialect.text(spelling)).collect();
            (format!("{column} IN ({})", spellings.join(", ")), value)
        };
        let conditions: Vec<_> = categories.chain(grades).chain(words).map(condition).collect();
        if !conditions.is_empty() {
            let lower = ascii_lower(text);
            self.parsed.add(key, format!("regexp_replace({lower}, '{DECIMAL}', {})", self.dialect.text(r"\1\2\3")));
        }
        conditions
    }

    fn support(&self, position: usize, feature: &Feature, named: impl Iterator<Item = Value>) -> String {
        let (profile, height) = (&self.encoder.profiles()[position], height(position));
        let holes = profile.holes.iter().map(|&hole| feature.heights(hole));
        let range = match feature.is_declared() {
            true => profile.range.map(|range| feature.heights(range)),
            false => Some(self.encoder.covered_heights(position)),
        };
        let mut ways = Vec::from_iter(range.map(|range| is_within(&height, range, holes)));
        let mut levels = Vec::new();
        for value in named.filter(|&value| self.encoder.unsupported_value(position, value).is_none()) {
            levels.extend(value.level().map(|level| level.to_string()));
            ways.extend(value.is_beyond().then(|| format!("{height} = {}", number(value.height()))));
        }
        ways.extend((!levels.is_empty()).then(|| format!("{} IN ({})", level(position), levels.join(", "))));
        format!("({})", ways.join(" OR "))
    }
}

/// The height of a number that is not null.
fn height_of(feature: &Feature, quantity: &str) -> String {
    let limits = [("least", feature.cap), ("greatest", feature.floor)].into_iter().filter(|(_, end)| end.is_finite());
    let limited =
        limits.fold(quantity.to_owned(), |inner, (function, end)| format!("{function}({inner}, {})", number(end)));
    if feature.sign() < 0.0 { format!("-{limited}") } else { limited }
}

/// The same operations in the same order, and so the same result to the bit.
fn arithmetic(expression: &Expression, input: &impl Fn(usize) -> String) -> String {
    match expression {
        Expression::Number(constant) => double(&number(*constant)),
        Expression::Column(column) => input(*column),
        Expression::Operation(operator, sides) => {
            let [left, right] = sides.each_ref().map(|side| arithmetic(side, input));
            match operator {
                Operator::Add => format!("({left} + {right})"),
                Operator::Subtract => format!("({left} - {right})"),
                Operator::Multiply => format!("({left} * {right})"),
                Operator::Divide => format!("({left} / nullif({right}, 0))"),
            }
        }
    }
}

fn ascii_lower(text: &str) -> String {
    format!("translate({text}, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')")
}

/// The condition that a text is a plainly written number, and that number.
fn plain_number(text: &str) -> (String, String) {
    (format!("length({text}) <= {LONGEST_NUMBER} AND {text} ~ '{NUMBER}'"), double(text))
}

/// The number that a text spells, or null.
fn parse(text: &str) -> String {
    let flags = YES_NO_AMONG_NUMBERS.iter().zip(["0", "1"]).map(|([word, other, letter], flag)| {
        (format!("lower({text}) IN ('{word}', '{other}') OR {text} = '{letter}'"), flag.into())
    });
    case([plain_number(text)].into_iter().chain(flags), "NULL")
}
