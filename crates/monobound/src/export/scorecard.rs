//! Every term as rows of one table, in the user's units.

use std::collections::HashMap;
use std::f64::consts::LN_2;

use monobound_support::words::rounded;

use crate::data::Series;
use crate::encode::{Decoded, Encoder, Rows, Value};
use crate::ensemble::{Additive, Ensemble, Policy, Quantiles};
use crate::family::Link;
use crate::lanes::Lanes;
use crate::model::{Axis, Model, Term};
use crate::order::Coordinate;
use crate::shapley::typical_row;
use crate::spec::{Feature, Placement};
use crate::value::is_beyond;
use crate::{DecisionRule, Error, PredictOptions, Predictor, Result};

/// The scale of a scorecard's points. More points mean a lower prediction.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Points {
    /// The score at the base odds; under a log link, at the training mean.
    pub base_score: f64,
    /// The odds against the event at the base score: 50 is 50 to 1.
    pub base_odds: f64,
    /// The points that double those odds; under a log link, that halve the prediction.
    pub to_double: f64,
}

impl Default for Points {
    fn default() -> Self {
        Self { base_score: 600.0, base_odds: 50.0, to_double: 20.0 }
    }
}

/// A knot, bin, grade or level of one axis, as the scorecard lists it.
#[derive(Clone)]
struct Mark {
    /// A knot twice, or the ends of a bin, of which the first belongs to it. NaN where there is no number.
    span: [f64; 2],
    label: Option<String>,
    /// Positions on the axis, with their weights.
    taps: Vec<(usize, f64)>,
}

/// One line of the scorecard.
struct Line {
    term: usize,
    inputs: Vec<(String, Mark)>,
    /// The central model's, and the ends of the members' interval.
    effect: [f64; 3],
    /// NaN unless it is known, and the line has a cell to itself.
    exposure: f64,
    /// Whether each of its axes reads a feature that matters.
    matters: Option<bool>,
}

/// The model as named columns. The first line is the base: a typical row. Each other gives one term's effect, against
/// that row, at a knot, bin, grade or level. A row's effects add up to its mean, on the scale of the link.
/// Without a central model, they add up to the members' average on that scale. Any offset is to be added too.
///
/// Under a log link it is also a rate table, whose base has each feature's level with the most exposure. `base` names
/// features, each with another value as text.
///
/// # Errors
/// [`Error::Option`] when the model has trees, `points` is out of range or `base` does not suit the features, and those of [`Predictor::new`].
pub fn scorecard(
    model: &Model,
    options: &PredictOptions,
    points: Points,
    base: &[(String, String)],
) -> Result<Vec<(String, Series)>> {
    if let Some(trees) = model.trees() {
        let how = if trees.champion.is_some() { " and without a champion" } else { "" };
        return Err(Error::Option(format!(
            "a scorecard lists curves and pairs, and this model also has trees; fit it with trees = \"none\" in the spec{how}"
        )));
    }
    let Points { base_score, base_odds, to_double } = points;
    if !(base_score.is_finite() && [base_odds, to_double].iter().all(|number| number.is_finite() && *number > 0.0)) {
        return Err(Error::Option(format!(
            "the base score must be finite, and the base odds and the points to double them positive; got {base_score}, \
             {base_odds} and {to_double}"
        )));
    }
    // The paper's rule has no level of its own.
    let options = PredictOptions { rule: Some(DecisionRule::Interval), ..options.clone() };
    let lines = lines(model, Predictor::new(model, &options)?.policy(), &base_row(model, base)?);

    let numbers = |of: &dyn Fn(&Line) -> f64| Series::Numbers(lines.iter().map(of).collect());
    let texts = |of: &dyn Fn(&Line) -> Option<String>| Series::texts(lines.iter().map(of));
    let mut columns = vec![("term".to_owned(), Series::Counts(lines.iter().map(|line| line.term as u64).collect()))];
    for at in 0..lines.iter().map(|line| line.inputs.len()).fold(1, usize::max) {
        let name = |stem: &str| if at == 0 { stem.to_owned() } else { format!("{stem}_{}", at + 1) };
        let end = |end: usize| numbers(&|line| line.inputs.get(at).map_or(f64::NAN, |(_, mark)| mark.span[end]));
        columns.extend([
            (name("feature"), texts(&|line| Some(line.inputs.get(at)?.0.clone()))),
            (name("from"), end(0)),
            (name("to"), end(1)),
            (name("label"), texts(&|line| line.inputs.get(at)?.1.label.clone())),
        ]);
    }

    let (link, (offset, scale)) = (model.spec().family().link_kind(), model.output().offset_and_scale());
    // What the base adds to a sum of zero, in effect and in points.
    let (origin, score) = match link {
        Link::Logit => (0.0, base_score - to_double * libm::log2(base_odds)),
        Link::Identity => (offset, f64::NAN),
        Link::Log => (libm::log(scale), base_score),
    };
    let unshifted = model.at_no_offset();
    let (origin, score) = (origin + model.output().link_unit() * unshifted, score - to_double / LN_2 * unshifted);
    let of_base = |line: &Line, amount: f64| if line.term == 0 { amount } else { 0.0 };
    for (at, name) in ["effect", "lower", "upper"].into_iter().enumerate() {
        let effect = |line: &Line| of_base(line, origin) + rounded(model.output().link_unit() * line.effect[at], 7);
        columns.push((name.into(), numbers(&effect)));
    }
    for (at, name) in
        [(0, "points"), (2, "points_lower"), (1, "points_upper")].into_iter().filter(|_| link != Link::Identity)
    {
        let points = |line: &Line| of_base(line, score) - to_double / LN_2 * line.effect[at];
        columns.push((name.into(), numbers(&|line| (100.0 * points(line)).round() / 100.0 + 0.0)));
    }
    if link == Link::Log {
        let relativity = |line: &Line| rounded(libm::exp(of_base(line, origin) + line.effect[0]), 10);
        columns.push(("relativity".into(), numbers(&relativity)));
        columns.push(("exposure".into(), numbers(&|line| rounded(line.exposure, 7))));
    }
    if model.training().matter.is_some() {
        columns.push(("matters".into(), texts(&|line| line.matters.map(|matters| matters.to_string()))));
    }
    Ok(columns)
}

/// The row against which effects are given.
fn base_row(model: &Model, chosen: &[(String, String)]) -> Result<Vec<Value>> {
    let mut row = typical_row(model);
    for (term, exposures) in model.terms().iter().zip(model.exposures()) {
        // A feature of a list is read alone only for its levels.
        let is_alone =
            |feature: usize| model.spec().group_of(feature).is_none_or(|group| group.features() == [feature]);
        if let [Axis { coordinate: Coordinate::Feature(feature), knots, .. }] = &term.axes[..]
            && is_alone(*feature)
            && let Some(cell) = (0..exposures.len()).min_by(|&a, &b| exposures[b].total_cmp(&exposures[a]))
        {
            row[*feature] =
                knots.get(cell).map_or_else(|| Value::from_level(cell - knots.len()), |&knot| Value::from_height(knot));
        }
    }
    for (name, text) in chosen {
        let refuse = |problem| Error::Option(format!("the base's {name:?}: {problem}"));
        match model.encoder().read_setting(name, text).map_err(refuse)? {
            (at, _) if Some(at) == model.spec().offset() => return Err(refuse("the offset's base is zero".into())),
            (at, value) => row[at] = value,
        }
    }
    Ok(row)
}

fn lines(model: &Model, policy: &Policy, base: &[Value]) -> Vec<Line> {
    let (spec, members, typical) = (model.spec(), model.members(), Rows::one(base));
    // The allowances for misspecification and for having few members apply to the whole sum, and not to any one term.
    let quantiles = Quantiles { margin: 0.0, ..Quantiles::new(model, policy, members, 0.0, 1.0) };
    let summary = |(mean, mut values): (f64, Vec<f64>)| {
        let [lower, upper] = quantiles.ends(&mut values);
        [mean, lower.min(mean), upper.max(mean)]
    };
    let at_typical = |terms: &[usize]| {
        let sums = model.member_sums(terms.iter().copied(), &typical);
        (
            model.central_sums(terms.iter().copied(), &typical)[0],
            Vec::from_iter(Lanes::unpack(&sums, members).map(f64::from)),
        )
    };
    let label = spec.declared().offset.as_ref().map(|name| format!("where the offset {name} is 0"));
    let base = Mark { span: [f64::NAN; 2], label, taps: Vec::new() };
    let learned = Vec::from_iter((0..model.terms().len()).filter(|&at| !model.is_offset(&model.terms()[at])));
    let mut lines = vec![Line {
        term: 0,
        inputs: vec![("(base)".into(), base)],
        effect: summary(at_typical(&learned)),
        exposure: model.exposures().first().map_or(f64::NAN, |intercept| intercept.iter().sum()),
        matters: None,
    }];
    let terms = learned.iter().map(|&at| (at, &model.terms()[at])).filter(|(_, term)| !term.axes.is_empty());
    for ((position, term), count) in terms.zip(1..) {
        let (typical_mean, typical_values) = at_typical(&[position]);
        let matters = |&at: &usize| model.training().matters(&spec.features()[at].name) == Some(true);
        let matters = Some(term.axes.iter().all(|axis| axis.coordinate.features().iter().any(matters)));
        let combinations = combinations(model.encoder(), term);
        let mut readers = HashMap::<_, usize>::new();
        for inputs in &combinations {
            cells(term, inputs)
                .into_iter()
                .filter(|&(_, weight)| weight == 1.0)
                .for_each(|(cell, _)| *readers.entry(cell).or_default() += 1);
        }
        for inputs in combinations {
            let exposure = match (&cells(term, &inputs)[..], model.exposures().get(position)) {
                (&[(cell, _)], Some(exposures)) if readers.get(&cell) == Some(&1) => exposures[cell],
                _ => f64::NAN,
            };
            let (mut mean, mut values) = (-typical_mean, Vec::from_iter(typical_values.iter().map(|value| -value)));
            let width = model.output().width();
            for (cell, weight) in cells(term, &inputs) {
                mean += weight * term.central[cell];
                let own = Lanes::unpack(&term.table[cell * width..][..width], members);
                values.iter_mut().zip(own).for_each(|(value, own)| *value += weight * f64::from(own));
            }
            lines.push(Line { term: count, inputs, effect: summary((mean, values)), exposure, matters });
        }
    }
    lines
}

/// Every choice of one mark from each axis.
fn combinations(encoder: &Encoder, term: &Term) -> Vec<Vec<(String, Mark)>> {
    term.axes.iter().fold(vec![Vec::new()], |chosen, axis| {
        let (name, marks) = (name(encoder, &axis.coordinate), marks(encoder, axis));
        let pairs = chosen.iter().flat_map(|chosen| marks.iter().map(move |mark| (chosen, mark)));
        pairs.map(|(chosen, mark)| [&chosen[..], &[(name.clone(), mark.clone())]].concat()).collect()
    })
}

/// The cells of the table that these marks read, with their weights.
fn cells(term: &Term, inputs: &[(String, Mark)]) -> Vec<(usize, f64)> {
    term.axes.iter().zip(inputs).fold(vec![(0, 1.0)], |cells, (axis, (_, mark))| {
        let pairs = cells.iter().flat_map(|cell| mark.taps.iter().map(move |tap| (cell, tap)));
        pairs.map(|((cell, weight), (position, share))| (cell * axis.size() + position, weight * share)).collect()
    })
}

/// What an axis reads, as a formula over the features.
fn name(encoder: &Encoder, coordinate: &Coordinate) -> String {
    let features = encoder.spec().features();
    let (first, mut names) = (&features[coordinate.features()[0]], Vec::new());
    names.extend(coordinate.features().iter().map(|&at| features[at].name.clone()));
    let (formula, stand_in) = match coordinate {
        Coordinate::Feature(_) => return names.concat(),
        Coordinate::Sum { stand_in, .. } => (names.join(" + "), stand_in),
        Coordinate::Blend { weights, stand_in, .. } => {
            let part = |(name, &weight): (String, &u8)| if weight == 1 { name } else { format!("{weight} × {name}") };
            (names.into_iter().zip(weights).map(part).collect::<Vec<_>>().join(" + "), stand_in)
        }
        Coordinate::Ranked { stand_in, .. } if names.len() == 1 => (names.concat(), stand_in),
        Coordinate::Ranked { rank, stand_in, .. } => {
            let from = if first.sign() > 0.0 { "highest" } else { "lowest" };
            (format!("number {} from the {from} of {}", rank + 1, names.join(", ")), stand_in)
        }
    };
    let has_levels =
        coordinate.features().iter().any(|&at| encoder.profiles()[at].level_rows.iter().any(|&rows| rows > 0));
    match has_levels {
        true => format!("{formula} (a missing value or a code counts as {})", first.number(*stand_in)),
        false => formula,
    }
}

/// The numbers, ascending, and then the levels that training saw.
fn marks(encoder: &Encoder, axis: &Axis) -> Vec<Mark> {
    let position = axis.coordinate.features()[0];
    let (feature, profile) = (&encoder.spec().features()[position], &encoder.profiles()[position]);
    let alone = Axis { coordinate: Coordinate::Feature(0), ..axis.clone() };
    let mark = |value: Value, span, label| {
        let (at, fraction) = alone.locate(&[value]);
        let taps = [(at, 1.0 - f64::from(fraction)), (at + 1, f64::from(fraction))];
        Mark { span, label, taps: taps.into_iter().filter(|&(_, weight)| weight > 0.0).collect() }
    };
    let named = |value: Value| mark(value, [f64::NAN; 2], Some(label(encoder, position, value)));
    let number = |number: f64, span| mark(Value::from_height(feature.sign() * number), span, None);
    let is_sum = matches!(axis.coordinate, Coordinate::Sum { .. } | Coordinate::Blend { .. });
    let mut marks: Vec<Mark> = match &axis.knots[..] {
        [] => Vec::new(),
        &[only] => vec![mark(Value::from_height(only), [f64::NAN; 2], Some("any number".into()))],
        _ if !feature.order.is_empty() && !is_sum => {
            (0..feature.order.len()).map(|grade| named(Value::of_number(feature, grade as f64))).collect()
        }
        _ if axis.binned => bins(feature, axis).map(|(inside, span)| number(inside, span)).collect(),
        knots => {
            let mut knots: Vec<f64> =
                knots.iter().filter(|&&knot| !is_beyond(knot)).map(|&knot| feature.number(knot)).collect();
            knots.sort_by(f64::total_cmp);
            knots.into_iter().map(|knot| number(knot, [knot; 2])).collect()
        }
    };
    let ends = Placement::ENDS.into_iter().filter_map(|end| feature.placed(end)).filter(|_| axis.knots.len() > 1);
    let levels = (0..profile.level_rows.len()).filter(|_| axis.slots > 0).map(Value::from_level);
    marks.extend(ends.chain(levels).filter(|&value| encoder.unsupported_value(position, value).is_none()).map(named));
    marks
}

/// A number in each bin of quantities, and the bin's ends.
fn bins(feature: &Feature, axis: &Axis) -> impl Iterator<Item = (f64, [f64; 2])> {
    // An edge opens its bin in the user's units, so a decreasing feature's knot lies just past it.
    let edge = |&knot: &f64| if feature.sign() > 0.0 { knot } else { feature.number(knot.next_down()) };
    let mut edges: Vec<f64> = axis.knots[1..].iter().map(edge).filter(|&edge| !is_beyond(edge)).collect();
    edges.sort_by(f64::total_cmp);
    let ends: Vec<f64> = [f64::NAN].into_iter().chain(edges).chain([f64::NAN]).collect();
    (1..ends.len()).map(move |at| {
        let (from, to) = (ends[at - 1], ends[at]);
        ([from, to.next_down()].into_iter().find(|end| !end.is_nan()).unwrap_or(0.0), [from, to])
    })
}

/// Brackets tell a missing value from a category of that name. All that lies beyond one end shares a line.
fn label(encoder: &Encoder, position: usize, value: Value) -> String {
    let feature = &encoder.spec().features()[position];
    let codes = feature.special.iter().enumerate().filter(|&(at, _)| feature.code_value(at) == value);
    let codes = codes.map(|(_, code)| Decoded::from(&code.value).to_string());
    let names: Vec<String> = codes.chain((feature.missing_value() == value).then(|| "(missing)".into())).collect();
    if names.is_empty() { encoder.decode(position, value).to_string() } else { names.join(" or ") }
}
