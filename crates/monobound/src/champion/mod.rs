//! A booster that was fitted elsewhere, as the central model.
//!
//! Its file is read into trees over its own columns, which are then [bound](bind) to a spec's features and
//! [proven](prove) to obey it.

mod bind;
mod lightgbm;
mod prove;
mod ubjson;
mod xgboost;

use std::path::Path;

use crate::data::Batch;
use crate::encode::{Encoder, Rows, Target};
use crate::family::Link;
use crate::model::forest::Forest;
use crate::spec::Spec;
use crate::{Error, Result, limits};

/// A LightGBM or XGBoost model, for [`FitOptions::champion`](crate::FitOptions::champion).
#[derive(Clone, Debug)]
pub struct Champion {
    columns: Vec<String>,
    categories: Categories,
    objective: String,
    /// `None` for an objective whose prediction is not the expected outcome.
    link: Option<Link>,
    base: f64,
    /// What every leaf is multiplied by.
    scale: f64,
    is_single: bool,
    trees: Vec<Node>,
}

/// The labels that a column's codes stand for, from code 0.
#[derive(Clone, Debug)]
enum Categories {
    /// For each column; none where its values are the codes themselves.
    ByColumn(Vec<Vec<String>>),
    /// For each column that pandas held as a category. LightGBM does not say which those were.
    InOrder(Vec<Vec<String>>),
}

#[derive(Clone, Debug)]
enum Node {
    Leaf(f64),
    /// A column, and the left and right subtree.
    Split(usize, SplitRule, Box<[Node; 2]>),
}

/// Which values of a column go right.
#[derive(Clone, Debug)]
struct SplitRule {
    test: Condition,
    missing: bool,
}

#[derive(Clone, Debug)]
enum Condition {
    /// Numbers from `least` up, but those between the ends of `as_missing`.
    AtLeast { least: f64, as_missing: Option<[f64; 2]> },
    /// These ascending codes, or else all others.
    Among { codes: Vec<u32>, go_right: bool },
}

/// What is wrong with a file.
type Problem = String;

impl Champion {
    /// Opens LightGBM's text file, or XGBoost's JSON or UBJSON.
    ///
    /// # Errors
    /// [`Error::Io`] when it cannot be read, and those of [`from_bytes`](Self::from_bytes).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&std::fs::read(path)?)
    }

    /// Reads such a file's contents.
    ///
    /// # Errors
    /// [`Error::ModelFile`] when it is in another format, is damaged, or holds something other than one sum of trees.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
        let champion = match text.trim_start() {
            _ if bytes.starts_with(b"{L") => ubjson::read(bytes).and_then(xgboost::read),
            text if text.starts_with('{') => serde_json::from_str(text).map_err(damaged).and_then(xgboost::read),
            text if text.starts_with("tree") => lightgbm::read(text),
            _ => Err("is not LightGBM's text file, nor XGBoost's JSON or UBJSON; write one with `save_model`".into()),
        };
        champion.map_err(|problem| Error::ModelFile(format!("the booster {problem}")))
    }

    /// The same classifier, predicting the label that it knows as 0.
    #[must_use]
    pub fn for_other_label(self) -> Self {
        Self { base: -self.base, scale: -self.scale, ..self }
    }

    /// The same booster, whose columns in order are the features with these names.
    #[must_use]
    pub fn with_columns(self, names: Vec<String>) -> Self {
        if names.len() == self.columns.len() { Self { columns: names, ..self } } else { self }
    }

    /// Proves that each booster obeys the directions of a spec, whatever its objective. Their order in `strong` and
    /// `weak` lists is not looked at. `batch` holds rows like those that they were fitted to.
    ///
    /// Returns, for each whose columns cannot be matched to the features, its position and why.
    ///
    /// # Errors
    /// A [`Violation`](crate::outside::Violation) that names the member, and [`Error::Option`] when one can be proven
    /// neither way.
    pub fn prove_each(boosters: &[(usize, Self)], spec: &Spec, batch: &Batch<'_>) -> Result<Vec<(usize, String)>> {
        let (encoder, sample) = Encoder::fit_to(spec, batch, Target::absent(spec.task(), batch.rows()))?;
        let mut unmatched = Vec::new();
        for (member, booster) in boosters {
            match bind::bind(booster, &encoder) {
                Ok(bound) => bound.prove_directions(&sample.rows, booster.link, Some(*member))?,
                Err(problem) => unmatched.push((*member, problem)),
            }
        }
        Ok(unmatched)
    }

    /// Its trees over a spec's features, proven to obey it; and an encoder that knows its categories too.
    pub(crate) fn adopt(&self, encoder: &Encoder, rows: &Rows) -> Result<(Forest, Encoder)> {
        let (objective, family) = (&self.objective, encoder.spec().family());
        let problem = match self.link {
            _ if encoder.spec().offset().is_some() => {
                "gives the whole prediction, so the spec can have no `offset`; remove that, or fit without a champion"
                    .into()
            }
            _ if encoder.spec().declared().base_rate.is_some() => {
                "is taken as it is, so a `base_rate` would move the interval and not the prediction; remove that, and then \
                 recalibrate the model on rows from the whole population"
                    .into()
            }
            None => format!("has the objective {objective:?}, which is not read; see the manual for those that are"),
            Some(link) if link != family.link_kind() => format!(
                "has the objective {objective:?}, whose link is not that of the spec's {} family; set `task` and `family` to suit",
                family.name()
            ),
            Some(link) => match bind::bind(self, encoder) {
                Ok(bound) => {
                    bound.prove_directions(rows, Some(link), None)?;
                    bound.prove_lists(rows)?;
                    return Ok((bound.forest, bound.encoder));
                }
                Err(problem) => problem,
            },
        };
        Err(Error::Option(format!("the champion {problem}")))
    }
}

impl SplitRule {
    /// NaN is a missing value.
    fn goes_right(&self, value: f64) -> bool {
        match &self.test {
            _ if value.is_nan() => self.missing,
            Condition::AtLeast { as_missing: Some([low, high]), .. } if (low..=high).contains(&&value) => self.missing,
            Condition::AtLeast { least, .. } => value >= *least,
            Condition::Among { codes, go_right } => {
                (value >= 0.0 && codes.binary_search(&(value as u32)).is_ok()) == *go_right
            }
        }
    }
}

impl Node {
    /// Builds a tree from a file's numbered nodes. `read` gives a leaf's value, or a split and the numbers of its sides.
    fn assemble(root: i64, nodes: usize, read: impl Fn(i64) -> Option<FileNode>) -> std::result::Result<Self, Problem> {
        fn build(
            at: i64,
            depth: usize,
            unread: &mut usize,
            read: &impl Fn(i64) -> Option<FileNode>,
        ) -> std::result::Result<Node, Problem> {
            *unread = unread.checked_sub(1).ok_or_else(|| damaged("a tree has a loop"))?;
            match read(at).ok_or_else(|| damaged("a tree lacks a part"))? {
                FileNode::Leaf(value) if value.is_finite() => Ok(Node::Leaf(value)),
                FileNode::Leaf(_) => Err(damaged("a leaf is not a number")),
                _ if depth == limits::TREE_DEPTH => Err(format!("has a tree that is over {depth} splits deep")),
                FileNode::Split(column, rule, [left, right]) => {
                    let sides = [build(left, depth + 1, unread, read)?, build(right, depth + 1, unread, read)?];
                    Ok(Node::Split(column, rule, sides.into()))
                }
            }
        }
        build(root, 0, &mut { nodes }, &read)
    }

    fn for_each_split<'a>(&'a self, each: &mut impl FnMut(usize, &'a SplitRule)) {
        if let Self::Split(column, rule, sides) = self {
            each(*column, rule);
            sides.iter().for_each(|side| side.for_each_split(each));
        }
    }
}

/// A node as a file has it.
enum FileNode {
    Leaf(f64),
    Split(usize, SplitRule, [i64; 2]),
}

fn damaged(how: impl std::fmt::Display) -> Problem {
    format!("is damaged or cut short ({how}); save it again")
}

/// What the columns of an array are called here.
fn unnamed(count: usize) -> Vec<String> {
    (0..count).map(|at| format!("x{at}")).collect()
}
