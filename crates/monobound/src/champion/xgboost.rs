//! XGBoost's JSON. It rounds values and sums to single precision, and a value at a threshold goes right.

use serde::Deserialize;
use serde_json::Value as Json;

use super::{Categories, Champion, Condition, FileNode, Node, Problem, SplitRule, damaged, unnamed};
use crate::family::Link;

#[derive(Deserialize)]
struct FileTrees {
    trees: Vec<FileTree>,
    /// The number of trees before each round.
    #[serde(default)]
    iteration_indptr: Vec<usize>,
    /// Since XGBoost 3.1.
    cats: Option<FileCategories>,
}

#[derive(Deserialize)]
struct FileCategories {
    enc: Vec<FileLabels>,
}

/// Whole numbers; or with `offsets`, the bytes of one text after another.
#[derive(Deserialize)]
struct FileLabels {
    offsets: Option<Vec<usize>>,
    values: Vec<i64>,
}

#[derive(Deserialize)]
struct FileTree {
    left_children: Vec<i64>,
    right_children: Vec<i64>,
    split_indices: Vec<usize>,
    /// A threshold, or a leaf's value.
    split_conditions: Vec<Option<f32>>,
    default_left: Vec<u8>,
    categories: Vec<u32>,
    categories_nodes: Vec<usize>,
    categories_segments: Vec<usize>,
    categories_sizes: Vec<usize>,
}

pub(super) fn read(file: Json) -> Result<Champion, Problem> {
    let learner = &file["learner"];
    let parameter = |key: &str| learner["learner_model_param"][key].as_str().unwrap_or_default();
    match learner["gradient_booster"]["name"].as_str() {
        Some("gbtree") => {}
        Some(other) => return Err(format!("is of XGBoost's kind {other:?}, and only \"gbtree\" is read")),
        None => {
            return Err("is JSON, but not XGBoost's model; write that, or LightGBM's text, with `save_model`".into());
        }
    }
    if !["num_class", "num_target"].into_iter().all(|key| ["", "0", "1"].contains(&parameter(key))) {
        return Err("has several outputs, and one is read".into());
    }
    if learner["gradient_booster"]["model"].get("weight_drop").is_some() {
        return Err("was fitted with dropout, whose weights are not read".into());
    }
    let FileTrees { mut trees, iteration_indptr, cats } =
        FileTrees::deserialize(&learner["gradient_booster"]["model"]).map_err(damaged)?;
    // A `Booster` predicts with all its trees, but scikit-learn's estimator stops at the best.
    let attributes = &learner["attributes"];
    if let Some(best) = attributes["best_iteration"].as_str().filter(|_| attributes.get("scikit_learn").is_some()) {
        let end = best.parse::<usize>().ok().and_then(|best| iteration_indptr.get(best.checked_add(1)?));
        trees.truncate(*end.ok_or("stopped early, in a file from before XGBoost 2; load it and save it again")?);
    }

    let objective = learner["objective"]["name"].as_str().unwrap_or_default();
    let link = match objective {
        "reg:squarederror" | "reg:pseudohubererror" => Some(Link::Identity),
        "binary:logistic" | "reg:logistic" => Some(Link::Logit),
        "count:poisson" | "reg:gamma" | "reg:tweedie" => Some(Link::Log),
        _ => None,
    };
    let start: f32 = parameter("base_score").trim_matches(['[', ']']).parse().map_err(damaged)?;
    let base = match link {
        Some(Link::Logit) => -libm::logf(1.0 / start - 1.0),
        Some(Link::Log) => libm::logf(start),
        _ => start,
    };

    let mut columns =
        Option::<Vec<String>>::deserialize(&learner["feature_names"]).map_err(damaged)?.unwrap_or_default();
    if columns.is_empty() {
        columns = unnamed(parameter("num_feature").parse::<u16>().map_err(damaged)?.into());
    }
    let lists = match cats {
        Some(FileCategories { enc }) => enc.iter().map(FileLabels::read).collect::<Result<_, _>>()?,
        None if trees.iter().all(|tree| tree.categories.is_empty()) => Vec::new(),
        None => return Err("splits on categories, whose labels XGBoost keeps only since 3.1; fit it again".into()),
    };
    let trees = trees.iter().map(FileTree::read).collect::<Result<_, _>>()?;
    let (categories, objective) = (Categories::ByColumn(lists), objective.into());
    Ok(Champion { columns, categories, objective, link, base: base.into(), scale: 1.0, is_single: true, trees })
}

impl FileLabels {
    fn read(&self) -> Result<Vec<String>, Problem> {
        let Some(offsets) = &self.offsets else { return Ok(self.values.iter().map(i64::to_string).collect()) };
        // It counts characters where it means bytes, and so cuts other labels in the wrong places.
        if !self.values.iter().all(|byte| (0..128).contains(byte)) {
            return Err(
                "has a category that is not ASCII, which XGBoost does not store intact; rename it, and fit again"
                    .into(),
            );
        }
        let label =
            |ends: &[usize]| Some(self.values.get(ends[0]..ends[1])?.iter().map(|&byte| byte as u8 as char).collect());
        offsets.windows(2).map(label).collect::<Option<_>>().ok_or_else(|| damaged("a category lacks its label"))
    }
}

impl FileTree {
    fn read(&self) -> Result<Node, Problem> {
        Node::assemble(0, self.left_children.len(), |at| {
            let at = usize::try_from(at).ok()?;
            let (sides, number) =
                ([*self.left_children.get(at)?, *self.right_children.get(at)?], *self.split_conditions.get(at)?);
            let test = match self.categories_nodes.iter().position(|&node| node == at) {
                _ if sides[0] == -1 => return Some(FileNode::Leaf(number?.into())),
                None => Condition::AtLeast { least: least_that_rounds_to(number?), as_missing: None },
                Some(set) => {
                    let codes = self.categories.get(*self.categories_segments.get(set)?..)?;
                    let mut codes = codes.get(..*self.categories_sizes.get(set)?)?.to_vec();
                    codes.sort_unstable();
                    Condition::Among { codes, go_right: true }
                }
            };
            Some(FileNode::Split(
                *self.split_indices.get(at)?,
                SplitRule { test, missing: *self.default_left.get(at)? == 0 },
                sides,
            ))
        })
    }
}

fn least_that_rounds_to(single: f32) -> f64 {
    let middle = f64::from(single.next_down()).midpoint(single.into());
    if middle as f32 >= single { middle } else { middle.next_up() }
}
