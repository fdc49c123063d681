//! LightGBM's text file. It compares doubles, and a value at a threshold goes left.

use std::collections::HashMap;
use std::str::FromStr;

use serde_json::Value as Json;

use super::{Categories, Champion, Condition, FileNode, Node, Problem, SplitRule, damaged, unnamed};
use crate::family::Link;

/// It reads a number no further from zero than this as zero.
const ZERO: f64 = 1e-35_f32 as f64;

/// The `key=value` lines of the header, or of one tree.
struct Block<'a>(HashMap<&'a str, &'a str>);

impl<'a> Block<'a> {
    fn new(text: &'a str) -> Self {
        Self(text.lines().map(|line| line.split_once('=').unwrap_or((line, ""))).collect())
    }

    fn text(&self, key: &str) -> &'a str {
        self.0.get(key).copied().unwrap_or_default()
    }

    fn list<T: FromStr>(&self, key: &str) -> Result<Vec<T>, Problem> {
        let items = self.text(key).split(' ').filter(|item| !item.is_empty());
        items.map(|item| item.parse().map_err(|_| damaged(format_args!("{key} holds {item:?}")))).collect()
    }
}

pub(super) fn read(text: &str) -> Result<Champion, Problem> {
    let (body, tail) = text.split_once("\nend of trees").ok_or_else(|| damaged("its trees have no end"))?;
    let mut blocks = body.split("\nTree=").map(Block::new);
    let header = blocks.next().expect("a split has a first part");
    if !["v3", "v4"].contains(&header.text("version")) {
        return Err(format!("is in LightGBM's format {:?}, and v3 and v4 are read", header.text("version")));
    }
    if header.text("num_tree_per_iteration") != "1" {
        return Err("has several outputs, and one is read".into());
    }
    let trees = blocks.map(|block| tree(&block)).collect::<Result<Vec<_>, _>>()?;
    if ![0, trees.len()].contains(&header.list::<u64>("tree_sizes")?.len()) {
        return Err(damaged("some of its trees are missing"));
    }

    let objective = header.0.get("objective").copied().unwrap_or("custom");
    let (link, slope) = match objective.split_once(" sigmoid:") {
        Some(("binary", slope)) => (Some(Link::Logit), slope.parse().map_err(damaged)?),
        _ => match objective {
            "regression" | "huber" | "fair" => (Some(Link::Identity), 1.0),
            "cross_entropy" => (Some(Link::Logit), 1.0),
            "poisson" | "gamma" | "tweedie" => (Some(Link::Log), 1.0),
            _ => (None, 1.0),
        },
    };
    // A random forest.
    let averaged = if header.0.contains_key("average_output") { trees.len().max(1) } else { 1 };

    let mut columns: Vec<String> = header.list("feature_names")?;
    if columns.iter().enumerate().all(|(at, name)| *name == format!("Column_{at}")) {
        columns = unnamed(columns.len());
    }
    let lists = tail.lines().find_map(|line| line.strip_prefix("pandas_categorical:")).unwrap_or("null");
    let lists: Option<Vec<Vec<Json>>> = serde_json::from_str(lists).map_err(damaged)?;
    let label = |label: Json| if let Json::String(text) = label { text } else { label.to_string() };
    let categories =
        Categories::InOrder(lists.into_iter().flatten().map(|list| list.into_iter().map(label).collect()).collect());
    let scale = slope / averaged as f64;
    Ok(Champion { columns, categories, objective: objective.into(), link, base: 0.0, scale, is_single: false, trees })
}

fn tree(block: &Block<'_>) -> Result<Node, Problem> {
    if block.text("is_linear") == "1" {
        return Err("has linear trees, and only constant leaves are read".into());
    }
    let (leaves, thresholds) = (block.list::<f64>("leaf_value")?, block.list::<f64>("threshold")?);
    let (lefts, rights) = (block.list::<i64>("left_child")?, block.list::<i64>("right_child")?);
    let (columns, kinds) = (block.list::<usize>("split_feature")?, block.list::<u8>("decision_type")?);
    let (starts, words) = (block.list::<usize>("cat_boundaries")?, block.list::<u32>("cat_threshold")?);
    let rule = |kind: u8, threshold: f64| {
        if kind & 1 == 1 {
            let ends = starts.get(threshold as usize..)?.first_chunk::<2>()?;
            let words = words.get(ends[0]..ends[1])?;
            let codes = (0..32 * words.len() as u32).filter(|code| words[*code as usize / 32] >> (code % 32) & 1 == 1);
            return Some(SplitRule {
                test: Condition::Among { codes: codes.collect(), go_right: false },
                missing: true,
            });
        }
        let least = match threshold {
            0.0..=ZERO => ZERO.next_up(),
            _ if (-ZERO..0.0).contains(&threshold) => -ZERO,
            _ => threshold.next_up(),
        };
        let by_default = kind & 2 == 0;
        let (missing, as_missing) = match kind >> 2 {
            // Without a missing type, NaN is read as zero.
            0 => (0.0 >= least, None),
            1 => (by_default, Some([-ZERO, ZERO])),
            2 => (by_default, None),
            _ => return None,
        };
        (!least.is_nan()).then_some(SplitRule { test: Condition::AtLeast { least, as_missing }, missing })
    };
    // Leaves are numbered from −1 down.
    Node::assemble(if leaves.len() == 1 { -1 } else { 0 }, 2 * leaves.len(), |at| {
        let Ok(at) = usize::try_from(at) else { return leaves.get(!at as usize).copied().map(FileNode::Leaf) };
        let rule = rule(*kinds.get(at)?, *thresholds.get(at)?)?;
        Some(FileNode::Split(*columns.get(at)?, rule, [*lefts.get(at)?, *rights.get(at)?]))
    })
}
