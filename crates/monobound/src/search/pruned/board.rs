//! An additive ensemble over part of a domain: a point is one choice from each block's menu, and each choice adds a
//! vector of one number for each member.

use std::ops::{ControlFlow, Range};

use crate::encode::{Rows, Value};
use crate::lanes::Lanes;
use crate::search::Additive;
use crate::search::domain::{Domain, Region};

/// The most combinations of a block that are listed at once.
const MOST_COMBINATIONS: usize = 4096;

pub(super) struct Board<'a> {
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    sign: f32,
    /// Vectors to a choice.
    pub width: usize,
    /// What the features that never move add.
    pub base: Vec<Lanes>,
    /// Each block's choices, tightest first by level.
    pub menus: Vec<Vec<u32>>,
    vectors: Vec<Lanes>,
    /// Each choice's mean over the members, times the side's sign.
    levels: Vec<f32>,
    /// Where each choice's values of its block's features start in `values`.
    starts: Vec<u32>,
    values: Vec<Value>,
}

impl<'a> Board<'a> {
    pub fn new(additive: &'a dyn Additive, domain: &'a Domain<'a>, sign: f64) -> Self {
        let width = additive.head().width();
        let mut base = vec![Lanes::default(); width];
        additive.add_block(None, domain.row, &mut base);
        let (menus, vectors, levels, starts, values) = Default::default();
        Self { additive, domain, sign: sign as f32, width, base, menus, vectors, levels, starts, values }
    }

    #[inline(always)]
    pub fn vector(&self, choice: u32) -> &[Lanes] {
        &self.vectors[choice as usize * self.width..][..self.width]
    }

    pub fn level(&self, choice: u32) -> f32 {
        self.levels[choice as usize]
    }

    /// Whether so many blocks can move that branch and bound alone would be slow to find a good witness.
    pub fn is_wide(&self) -> bool {
        self.menus.iter().filter(|menu| menu.len() > 1).count() > 4
    }

    /// Whether a block is one feature, so that every member falls along its menu.
    pub fn is_chain(&self, block: usize) -> bool {
        self.additive.blocks()[block].len() == 1
    }

    pub fn choices_at(&self, places: &[usize]) -> Vec<u32> {
        self.menus.iter().zip(places).map(|(menu, &place)| menu[place]).collect()
    }

    pub fn choice_count(&self) -> usize {
        self.starts.len()
    }

    /// The point that has one choice from each block.
    pub fn point(&self, choices: &[u32]) -> Rows {
        let mut rows = Rows::new(self.domain.row.len());
        let point = rows.push(self.domain.row);
        for (features, &choice) in self.additive.blocks().iter().zip(choices) {
            let values = &self.values[self.starts[choice as usize] as usize..];
            features.iter().zip(values).for_each(|(&feature, &value)| point[feature] = value);
        }
        rows
    }

    /// Lists every point of a region. With an `anchor`, a block that is [`too_large`] lists only the anchor and the
    /// points that differ from it in one feature. Returns whether every menu has a choice.
    pub fn list(&mut self, region: &Region, anchor: Option<&[Value]>) -> bool {
        self.menus.clear();
        self.vectors.clear();
        self.levels.clear();
        self.starts.clear();
        self.values.clear();
        let domain = self.domain;
        let blocks = self.additive.blocks().iter();
        let most: usize = blocks.map(|features| combinations(features, region).min(MOST_COMBINATIONS)).sum();
        self.vectors.reserve(most * self.width);
        self.levels.reserve(most);
        self.starts.reserve(most);
        self.values.reserve(most);
        let mut point = domain.bottom(region);
        for (block, features) in self.additive.blocks().iter().enumerate() {
            let first = self.choice_count() as u32;
            match anchor.filter(|_| too_large(features, region)) {
                Some(anchor) => {
                    for &feature in features {
                        let mut point = anchor.to_vec();
                        let open = domain.line(feature, region[feature].clone(), &mut point);
                        self.push_line(block, feature, open, &mut point);
                    }
                }
                None => {
                    let _ = domain.for_each_line(features, region, &mut point, &mut |point, open| {
                        self.push_line(block, features[features.len() - 1], open, point);
                        ControlFlow::Continue(())
                    });
                }
            }
            let mut menu: Vec<u32> = (first..self.choice_count() as u32).collect();
            if features.len() > 1 {
                menu.sort_by(|&a, &b| self.level(b).total_cmp(&self.level(a)));
            }
            if menu.is_empty() {
                return false;
            }
            self.menus.push(menu);
        }
        true
    }

    fn push_line(&mut self, block: usize, feature: usize, positions: Range<usize>, point: &mut [Value]) {
        let mut previous = None;
        for position in positions {
            point[feature] = self.domain.value(position);
            let start = self.vectors.len();
            self.vectors.resize(start + self.width, Lanes::default());
            self.additive.add_block(Some(block), point, &mut self.vectors[start..]);
            // Where every member is flat, the tighter value stands for the looser ones.
            if previous.is_some_and(|previous| self.vectors[previous..start] == self.vectors[start..]) {
                self.vectors.truncate(start);
                continue;
            }
            previous = Some(start);
            self.levels.push(self.sign * total(&self.vectors[start..]) / self.additive.head().members() as f32);
            self.starts.push(self.values.len() as u32);
            self.values.extend(self.additive.blocks()[block].iter().map(|&feature| point[feature]));
        }
    }
}

/// Whether a block has too many combinations in a region to list them.
pub(super) fn too_large(features: &[usize], region: &Region) -> bool {
    combinations(features, region) > MOST_COMBINATIONS
}

fn combinations(features: &[usize], region: &Region) -> usize {
    features.iter().fold(1, |count, &feature| count.saturating_mul(region[feature].len()))
}

/// Summed in a fixed order that vectorises.
fn total(vectors: &[Lanes]) -> f32 {
    let mut quarters = [0.0; 4];
    for quarter in vectors.iter().flat_map(|vector| vector.0.chunks_exact(4)) {
        quarters.iter_mut().zip(quarter).for_each(|(sum, value)| *sum += value);
    }
    quarters.iter().sum()
}
