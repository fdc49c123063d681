//! From a booster's columns to a spec's features.
//!
//! Each feature gets an axis that is cut at the booster's thresholds. Its own rules then say which way each position
//! goes. Where the spec makes one value of two that the booster tells apart, it is refused.

use super::{Categories, Champion, Condition, Node, Problem, SplitRule};
use crate::data::Kind;
use crate::encode::{Encoder, Value};
use crate::limits;
use crate::model::Axis;
use crate::model::forest::{Forest, Positions, Tree};
use crate::order::Coordinate;
use crate::spec::{Feature, Placement, Shape, Symbol, number_in};
use crate::value::BEYOND;

/// A booster over a spec's features, not yet proven.
pub(super) struct BoundForest {
    pub forest: Forest,
    /// It knows the booster's categories too.
    pub encoder: Encoder,
    /// For each axis, a value at each position.
    pub values: Vec<Vec<Value>>,
}

/// A column that the booster splits on.
struct SplitColumn<'a> {
    feature: &'a Feature,
    axis: Axis,
    values: Vec<Value>,
    /// What the booster is given at each position, with NaN for a missing value.
    cells: Vec<f64>,
    /// Positions that hold a second thing, such as a code that is placed where a missing value is.
    shared: Vec<(usize, f64)>,
}

pub(super) fn bind(champion: &Champion, encoder: &Encoder) -> Result<BoundForest, Problem> {
    let features = encoder.spec().declared_features();
    let position = |name: &String| {
        // LightGBM replaces the spaces in a name.
        let named = |spell: fn(&str) -> String| features.iter().position(|feature| spell(&feature.name) == *name);
        let found = named(str::to_owned).or_else(|| named(|name| name.replace(' ', "_")));
        found.ok_or_else(|| format!("reads the column {name:?}, which is not among the features; add it there"))
    };
    let positions = champion.columns.iter().map(position).collect::<Result<Vec<_>, _>>()?;
    let mut rules = vec![Vec::new(); positions.len() + 1];
    for tree in &champion.trees {
        tree.for_each_split(&mut |column, rule| rules[column.min(positions.len())].push(rule));
    }
    if rules.pop().is_some_and(|unknown| !unknown.is_empty()) {
        return Err(super::damaged("a split has no column"));
    }
    let lists = lists(champion, &Vec::from_iter(positions.iter().map(|&at| &features[at])))?;

    let known = |feature: usize| {
        let column = positions.iter().position(|&at| at == feature);
        column.map_or_else(Vec::new, |at| if lists[at].is_empty() { codes(&rules[at]) } else { lists[at].to_vec() })
    };
    let encoder = encoder.with_categories(known);
    let (mut columns, mut axis_of) = (Vec::new(), Vec::new());
    for (at, &feature) in positions.iter().enumerate() {
        axis_of.push(columns.len());
        if !rules[at].is_empty() {
            let column = match features[feature].kind() {
                Kind::Text => SplitColumn::of_labels(champion, &encoder, feature, lists[at], &rules[at]),
                _ => SplitColumn::of_numbers(&encoder, feature, &rules[at]),
            };
            columns.push(column.map_err(|problem| format!("reads {:?} {problem}", features[feature].name))?);
        }
    }
    let trees =
        champion.trees.iter().map(|tree| convert(tree, champion.scale, &|at| (axis_of[at], &columns[axis_of[at]])));
    let trees = trees.collect::<Result<_, _>>()?;
    let (axes, values) = columns.into_iter().map(|column| (column.axis, column.values)).unzip();
    let mut forest = Forest::new(champion.base, axes, trees);
    forest.is_single = champion.is_single;
    forest.compile().map_err(|problem| format!("is past a limit: {problem}"))?;
    Ok(BoundForest { forest, encoder, values })
}

/// Each column's labels, by code; none for a column whose values the booster is given as they are.
fn lists<'a>(champion: &'a Champion, features: &[&Feature]) -> Result<Vec<&'a [String]>, Problem> {
    let is_text = |feature: &&&Feature| feature.kind() == Kind::Text;
    let advice =
        "declare the columns that were categories in pandas, and only those, as categorical or with an `order`";
    match &champion.categories {
        Categories::ByColumn(lists) => {
            let lists = Vec::from_iter((0..features.len()).map(|at| lists.get(at).map_or(&[][..], Vec::as_slice)));
            match features.iter().zip(&lists).find(|(feature, list)| !list.is_empty() && !is_text(feature)) {
                Some((feature, _)) => Err(format!("reads {:?} as categories; {advice}", feature.name)),
                None => Ok(lists),
            }
        }
        Categories::InOrder(lists) if lists.is_empty() || lists.len() == features.iter().filter(is_text).count() => {
            let mut lists = lists.iter().map(Vec::as_slice);
            Ok(features
                .iter()
                .map(|feature| is_text(&feature).then(|| lists.next()).flatten().unwrap_or_default())
                .collect())
        }
        Categories::InOrder(lists) => Err(format!("has the categories of {} columns; {advice}", lists.len())),
    }
}

/// The codes that any of these rules names.
fn codes(rules: &[&SplitRule]) -> Vec<String> {
    let named =
        rules.iter().flat_map(|rule| if let Condition::Among { codes, .. } = &rule.test { &codes[..] } else { &[] });
    std::collections::BTreeSet::from_iter(named).into_iter().map(u32::to_string).collect()
}

fn convert<'a>(
    node: &Node,
    scale: f64,
    column: &impl Fn(usize) -> (usize, &'a SplitColumn<'a>),
) -> Result<Tree, Problem> {
    let (at, rule, sides) = match node {
        Node::Leaf(value) => return Ok(Tree::Leaf(scale * value)),
        Node::Split(at, rule, sides) => (*at, rule, sides),
    };
    let (axis, SplitColumn { feature, cells, shared, .. }) = column(at);
    let set = Positions::of(cells.len(), |position| rule.goes_right(cells[position]));
    if shared.iter().any(|&(position, cell)| rule.goes_right(cell) != set.contains(position)) {
        return Err(format!(
            "tells apart values of {:?} that the spec puts in one place; make its codes and its missing value \"apart\"",
            feature.name
        ));
    }
    Ok(Tree::Split(axis, set, convert(&sides[0], scale, column)?.into(), convert(&sides[1], scale, column)?.into()))
}

impl<'a> SplitColumn<'a> {
    fn of_numbers(encoder: &'a Encoder, at: usize, rules: &[&SplitRule]) -> Result<Self, Problem> {
        let (feature, mut cuts) = (&encoder.spec().features()[at], Vec::new());
        for rule in rules {
            let Condition::AtLeast { least, as_missing } = rule.test else {
                return Err("as categories; declare it categorical".into());
            };
            // Where zero is a code, it has a position of its own.
            let zero = as_missing.filter(|_| !feature.is_code(0.0)).map(|[low, high]| [low, high.next_up()]);
            cuts.extend(zero.into_iter().flatten().chain([least]).filter(|cut| cut.abs() <= limits::MAGNITUDE));
        }
        let mut heights = Vec::new();
        for cut in cuts {
            let [under, over] = [cut.next_down(), cut].map(|number| feature.height(number));
            if under == over {
                return Err(format!("past its limit of {}; take that limit out of the spec", feature.number(under)));
            }
            heights.push(under.max(over));
        }
        heights.sort_by(f64::total_cmp);
        heights.dedup();
        heights.insert(0, heights.first().map_or(feature.height(0.0), |first| first.next_down()));
        let cells = Vec::from_iter(heights.iter().map(|&height| feature.number(height)));
        let code = |symbol: &Symbol| match symbol {
            Symbol::Number(number) => Ok(*number),
            Symbol::Text(word) => {
                Err(format!("as a number, which {word:?} is not; give the column as the booster had it"))
            }
        };
        Self::new(encoder, at, heights, cells, code)
    }

    fn of_labels(
        champion: &Champion,
        encoder: &'a Encoder,
        at: usize,
        list: &[String],
        rules: &[&SplitRule],
    ) -> Result<Self, Problem> {
        let (feature, profile) = (&encoder.spec().features()[at], &encoder.profiles()[at]);
        // LightGBM is given a label that pandas does not know as a missing value.
        let is_missing = matches!(champion.categories, Categories::InOrder(_)) && !list.is_empty();
        let unseen = if is_missing { f64::NAN } else { -1.0 };
        let mut coded = std::collections::HashMap::new();
        for (code, label) in list.iter().enumerate() {
            if let Some(other) = encoder.label_position(at, label).and_then(|position| coded.insert(position, code)) {
                return Err(format!("with {:?} and {label:?} apart; set labels = \"exact\" for it", list[other]));
            }
        }
        let is_trained =
            |&position: &usize| profile.level_rows.get(1 + position) != Some(&0) || !feature.order.is_empty();
        if !list.is_empty() && !coded.keys().any(is_trained) {
            return Err(format!("with labels such as {:?}, and the data has none of them", list[0]));
        }
        let cell = |label: &str| match list {
            [] => number_in(label)
                .ok_or_else(|| format!("as a number, which {label:?} is not; give the column as the booster had it")),
            _ => Ok(encoder
                .label_position(at, label)
                .and_then(|position| coded.get(&position))
                .map_or(unseen, |&code| code as f64)),
        };
        let cells = |labels: &[String]| labels.iter().map(|label| cell(label)).collect::<Result<Vec<_>, _>>();
        if feature.shape != Shape::Categorical {
            let mut grades =
                Vec::from_iter((0..).map(|grade| feature.height(f64::from(grade))).zip(cells(&feature.order)?));
            grades.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (heights, cells) = grades.into_iter().unzip();
            let code = |symbol: &Symbol| match symbol {
                Symbol::Number(number) => cell(&number.to_string()),
                Symbol::Text(word) => cell(word),
            };
            return Self::new(encoder, at, heights, cells, code);
        }
        if list.is_empty() && rules.iter().any(|rule| matches!(rule.test, Condition::AtLeast { .. })) {
            return Err("as a quantity; declare it free, increasing or decreasing".into());
        }
        let cells = Vec::from_iter([f64::NAN].into_iter().chain(cells(&profile.categories)?).chain([unseen]));
        let axis = Axis { coordinate: Coordinate::Feature(at), knots: Vec::new(), binned: true, slots: cells.len() };
        Ok(Self { feature, axis, values: (0..cells.len()).map(Value::from_level).collect(), cells, shared: Vec::new() })
    }

    /// With a bin from each of these `heights`, and the positions of the feature's codes and its missing value.
    fn new(
        encoder: &'a Encoder,
        at: usize,
        heights: Vec<f64>,
        mut cells: Vec<f64>,
        code: impl Fn(&Symbol) -> Result<f64, Problem>,
    ) -> Result<Self, Problem> {
        let (feature, slots) = (&encoder.spec().features()[at], encoder.profiles()[at].level_rows.len());
        let (mut values, mut knots) = (Vec::from_iter(heights.iter().copied().map(Value::from_height)), heights);
        let mut named = vec![(feature.missing_value(), f64::NAN)];
        for (position, special) in feature.special.iter().enumerate() {
            named.push((feature.code_value(position), code(&special.value)?));
        }
        let cell_of =
            |value: Value| named.iter().find(|(other, _)| *other == value).map_or(f64::NAN, |&(_, cell)| cell);
        for end in Placement::ENDS.into_iter().filter(|&end| feature.has_end(end)).filter_map(|end| feature.placed(end))
        {
            let place = if end.height() < 0.0 { 0 } else { knots.len() };
            if place == 0 {
                knots[0] = -BEYOND / 2.0;
            }
            knots.insert(place, if place == 0 { -BEYOND } else { BEYOND / 2.0 });
            values.insert(place, end);
            cells.insert(place, cell_of(end));
        }
        values.extend((0..slots).map(Value::from_level));
        cells.extend((0..slots).map(Value::from_level).map(cell_of));
        let axis = Axis { coordinate: Coordinate::Feature(at), knots, binned: true, slots };
        let placed = named.iter().filter(|(value, _)| value.is_beyond());
        let shared = placed.map(|&(value, cell)| (axis.locate_value(value).0, cell)).collect();
        Ok(Self { feature, axis, values, cells, shared })
    }
}
