//! From a row's cells to the array `heights`, with each feature's encoded value. It is null for a cell that `predict`
//! would refuse.

use indexmap::{IndexMap, IndexSet};

use super::dialect::{Dialect, array, case, double, identifier, number};
use super::formulas;
use super::query::Query;
use crate::data::{Kind, MISSING_WORDS};
use crate::encode::{Encoder, Value, label_key};
use crate::label::{YES_NO_AMONG_NUMBERS, spelling};
use crate::limits;
use crate::spec::{Feature, Matching, Shape, Symbol};

/// Short enough, with the limit on a cell's length, that no cast overflows.
const NUMBER: &str = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2})? *$";
const LONGEST_NUMBER: usize = 60;
/// A decimal's sign, whole part and fraction, without idle zeros.
const DECIMAL: &str = "^(?:[+]|(-))?0*(0|[1-9][0-9]*)(?:[.]0*|([.][0-9]*[1-9])0*)?$";
/// Levels are multiples of this height, which lies past all others. One search thus finds a knot or a slot.
pub(super) const LEVELS: f64 = 1e200;

/// A value as `heights` holds it.
pub(super) fn as_height(value: Value) -> f64 {
    value.level().map_or(value.height(), |level| LEVELS * (level + 1) as f64)
}

pub(super) fn height(feature: usize) -> String {
    format!("heights[{}]", feature + 1)
}

/// The cells that are not read as quantities, with their values. A key is a feature's number, a space and a text.
#[derive(Default)]
struct Entries {
    /// Every number that is a code of some feature, as its bits.
    codes: IndexSet<u64>,
    /// By the position in `codes`.
    by_code: IndexMap<String, Value>,
    by_spelling: IndexMap<String, Value>,
    /// A key here folds less than [`label_key`] does, and in no way that depends on the database's locale. So a cell
    /// matches only a label that `predict` would match it with.
    by_key: IndexMap<String, Value>,
    /// Labels that training did not see, under no text.
    unseen: IndexMap<String, Value>,
}

impl Entries {
    /// The first entry for a cell holds, so they are added in the order in which `predict` tries them.
    fn add(&mut self, encoder: &Encoder, position: usize) {
        let (feature, notation) = (&encoder.spec().features()[position], encoder.notation());
        let missing = feature.missing_value();
        let add = |entries: &mut IndexMap<String, Value>, text: &str, value| {
            entries.entry(format!("{} {text}", position + 1)).or_insert(value);
        };
        let own = feature.special.iter().filter_map(|code| code.number()).filter(|_| feature.kind() != Kind::Text);
        let named = notation.missing_numbers().filter(|code| code.is_finite()).map(|code| (code, missing));
        for (code, value) in named.chain(own.map(|code| (code, Value::of_number(feature, code)))) {
            let (place, _) = self.codes.insert_full((code + 0.0).to_bits());
            add(&mut self.by_code, &(place + 1).to_string(), value);
        }
        notation.missing.iter().for_each(|word| add(&mut self.by_key, &spelling(word).to_ascii_lowercase(), missing));
        for (label, value, matching) in labels(encoder, position, feature) {
            if !notation.names_missing(label) {
                add(&mut self.by_spelling, &spelling(label), value);
            }
            if matching == Matching::Loose {
                add(&mut self.by_key, &label_key(label), value);
                add(&mut self.by_key, &spelling(label).to_ascii_lowercase(), value);
                encoder.synonyms(position, label).for_each(|key| add(&mut self.by_key, key, value));
            }
        }
        add(&mut self.by_key, "", missing);
        if feature.kind() != Kind::Text {
            MISSING_WORDS.iter().for_each(|word| add(&mut self.by_key, &word.to_ascii_lowercase(), missing));
            for ([word, other, letter], flag) in YES_NO_AMONG_NUMBERS.iter().zip([0.0, 1.0]) {
                [word, other].iter().for_each(|word| add(&mut self.by_key, word, Value::of_number(feature, flag)));
                let known = self.by_key.get(&format!("{} {letter}", position + 1)).copied();
                add(&mut self.by_spelling, letter, known.unwrap_or(Value::of_number(feature, flag)));
            }
        }
        if feature.shape == Shape::Categorical {
            add(&mut self.unseen, "", Value::from_level(encoder.profiles()[position].categories.len() + 1));
        }
    }
}

/// Each category, grade and code that is a word, with its value.
fn labels<'a>(
    encoder: &'a Encoder,
    position: usize,
    feature: &'a Feature,
) -> impl Iterator<Item = (&'a String, Value, Matching)> {
    let categories = encoder.profiles()[position].categories.iter().enumerate();
    let categories =
        categories.map(move |(at, label)| (label, Value::from_level(1 + at), encoder.matching(position, at)));
    let matching = feature.labels.unwrap_or_default();
    let grades = feature.order.iter().enumerate();
    let grades = grades.map(move |(at, label)| (label, Value::of_number(feature, at as f64), matching));
    let words = feature.special.iter().enumerate().filter_map(move |(at, code)| match &code.value {
        Symbol::Text(word) => Some((word, feature.code_value(at), matching)),
        Symbol::Number(_) => None,
    });
    categories.chain(grades).chain(words)
}

/// A feature's cell as text. A `REAL` stores 99999999 as 100000000, which there stands for that code, unless it could be
/// either of two.
fn cell(dialect: Dialect, feature: &Feature) -> String {
    let (text, mut by_single) = (dialect.cell(&feature.name), IndexMap::<String, Vec<f64>>::new());
    for code in feature.special.iter().filter_map(|code| code.number()).filter(|_| feature.kind() != Kind::Text) {
        by_single.entry((code as f32).to_string()).or_default().push(code);
    }
    by_single.retain(|single, codes| {
        (codes[0] as f32).is_finite() && single.parse().is_ok_and(|read: f64| *codes != [read])
    });
    let restored = by_single.iter().map(|(single, codes)| {
        let code = if let [only] = codes[..] { only.to_string() } else { "one of two codes".into() };
        (format!("CAST({text} AS REAL) = CAST('{single}' AS REAL)"), format!("'{code}' COLLATE \"C\""))
    });
    let is_real = (!by_single.is_empty()).then(|| dialect.is_real(&identifier(&feature.name)));
    case(is_real.map(|is_real| (is_real, case(restored, &text))), &text)
}

/// Adds the steps up to `heights`.
pub(super) fn read(encoder: &Encoder, query: &mut Query) {
    let (features, dialect, mut entries) = (encoder.spec().features(), query.dialect, Entries::default());
    (0..features.len()).for_each(|position| entries.add(encoder, position));
    let Entries { codes, by_code, by_spelling, by_key, unseen } = &entries;
    let each = |expression: &str| dialect.each("feature", features.len(), expression);

    // A formula's feature is missing until it is worked out.
    let text = |feature: &Feature| match feature.formula() {
        Some(_) => "CAST(NULL AS TEXT)".into(),
        None => cell(dialect, feature),
    };
    query.source("texts", &array(features.iter().map(text)));
    let is_number = format!("length(cell) <= {LONGEST_NUMBER} AND cell ~ '{NUMBER}'");
    let parsed = format!("CASE WHEN {is_number} THEN {} END", double("cell"));
    query.step("numbers", "The number that each cell spells.", dialect.map("cell", "texts", &parsed));

    query.integers("takes_numbers", features.iter().map(|feature| u8::from(feature.kind() != Kind::Text)));
    let spelled = "coalesce(trim(regexp_replace(texts[feature], '[[:space:]]+', ' ', 'g')), '')";
    let word = format!("CASE WHEN numbers[feature] IS NULL OR takes_numbers[feature] = 0 THEN {spelled} END");
    query.step("words", "Each cell that is no quantity, without idle spaces.", each(&word));

    query.doubles("codes", codes.iter().map(|&bits| f64::from_bits(bits)));
    let lower = "translate(words[feature], 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')";
    let key = format!("regexp_replace({lower}, '{DECIMAL}', {})", dialect.text(r"\1\2\3"));
    let code = "CAST(array_position(codes, numbers[feature]) AS TEXT)";
    let (ways, mut values) =
        ([(by_code, code), (by_spelling, "words[feature]"), (by_key, &key), (unseen, "''")], Vec::new());
    let [by_code, by_spelling, by_key, unseen] = ways.map(|(entries, text)| {
        let entry =
            dialect.look_up(entries.keys(), values.len() + 1, &format!("CAST(feature AS TEXT) || ' ' || {text}"));
        values.extend(entries.values().copied().map(as_height));
        entry
    });
    query.doubles("entry_heights", values);
    let of_word = format!(
        "CASE WHEN words[feature] IS NOT NULL THEN coalesce({by_spelling},\n      {by_key},\n      {unseen}) END"
    );
    let entry = format!("coalesce({by_code},\n      {of_word})");
    query.step("entries", "Which code, label or missing value each cell is, if any.", each(&entry));

    query.doubles("signs", features.iter().map(Feature::sign));
    query.doubles("caps", features.iter().map(|feature| feature.cap.min(limits::MAGNITUDE)));
    query.doubles("floors", features.iter().map(|feature| feature.floor.max(-limits::MAGNITUDE)));
    let limited = |number: &str| format!("signs[feature] * greatest(least({number}, caps[feature]), floors[feature])");
    let height = format!(
        "CASE WHEN entries[feature] IS NOT NULL THEN entry_heights[entries[feature]]
      WHEN takes_numbers[feature] = 1 AND abs(numbers[feature]) <= {}
      THEN {} END",
        number(limits::MAGNITUDE),
        limited("numbers[feature]")
    );
    let purpose = "Quantities are capped and floored, and negated if decreasing. Levels lie above them all.";
    if features.iter().all(|feature| feature.formula().is_none()) {
        query.step("heights", purpose, each(&height));
        return;
    }
    let read = query.step("read_heights", purpose, each(&height));
    let result = formulas::work_out(features, &read, query);
    let height = format!("CASE WHEN {result} IS NULL THEN {read}[feature] ELSE {} END", limited(&result));
    query.step("heights", "The same with the formulas' features.", each(&height));
}
