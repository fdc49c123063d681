//! An additive ensemble over part of a domain: a point is one choice from each block's menu, and each choice adds a
//! vector of one number for each member.

use std::ops::{ControlFlow, Range};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::encode::{Rows, Value};
use crate::ensemble::Additive;
use crate::lanes::{LANES, Lanes, sum_each};
use crate::search::domain::{Domain, Region};

/// The most combinations of a block that are listed at once.
const MOST_COMBINATIONS: usize = 4096;
/// Points that wait to be added to a menu together.
const BATCH: usize = 64;

/// A position in the board's lists.
pub(super) type Choice = u32;

pub(super) struct Board<'a> {
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    sign: f32,
    /// Vectors to a choice.
    pub width: usize,
    /// What the features that never move add.
    pub base: Vec<Lanes>,
    /// Each block's choices. Those of a [chain](Self::is_chain) come tightest first.
    pub menus: Vec<Range<Choice>>,
    /// The ticks that listing them spent on the order.
    pub line_work: u64,
    vectors: Vec<Lanes>,
    choices: Vec<Summary>,
    values: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
struct Summary {
    level: f32,
    variance: f32,
    /// Where its values of its block's features start.
    start: u32,
}

impl<'a> Board<'a> {
    pub fn new(additive: &'a dyn Additive, domain: &'a Domain<'a>, sign: f64) -> Self {
        let width = additive.output().width();
        let mut base = vec![Lanes::default(); width];
        additive.add_block(None, &Rows::one(domain.row), &mut base);
        let (menus, line_work, vectors, choices, values) = Default::default();
        Self { additive, domain, sign: sign as f32, width, base, menus, line_work, vectors, choices, values }
    }

    #[inline(always)]
    pub fn vector(&self, choice: Choice) -> &[Lanes] {
        &self.vectors[choice as usize * self.width..][..self.width]
    }

    /// The mean of a choice's vector, times the side's sign.
    #[inline(always)]
    pub fn level(&self, choice: Choice) -> f32 {
        self.choices[choice as usize].level
    }

    /// The variance of a choice's vector.
    #[inline(always)]
    pub fn variance(&self, choice: Choice) -> f32 {
        self.choices[choice as usize].variance
    }

    /// The least and the greatest level of these choices.
    #[inline(always)]
    pub fn level_range(&self, choices: &[Choice]) -> [f32; 2] {
        let widen = |[low, high]: [f32; 2], level: f32| {
            [if level < low { level } else { low }, if level > high { level } else { high }]
        };
        choices.iter().map(|&choice| self.level(choice)).fold([f32::INFINITY, f32::NEG_INFINITY], widen)
    }

    /// Lane i is the product of `weights` with the vector of choice i.
    #[inline(always)]
    pub fn dots<S: Simd>(&self, simd: S, choices: &[Choice], weights: &[Lanes]) -> f32x16<S> {
        let mut products = [f32x16::splat(simd, 0.0); LANES];
        for (product, &choice) in products.iter_mut().zip(choices) {
            let mut sum = f32x16::splat(simd, 0.0);
            for (value, weight) in self.vector(choice).iter().zip(weights) {
                sum += value.load(simd) * weight.load(simd);
            }
            *product = sum;
        }
        sum_each(products)
    }

    /// Whether so many blocks can move that branch and bound alone would be slow to find a good witness.
    pub fn is_wide(&self) -> bool {
        self.menus.iter().filter(|menu| menu.len() > 1).count() > 4
    }

    /// Whether a block is one feature, so that every member falls along its menu.
    pub fn is_chain(&self, block: usize) -> bool {
        self.additive.blocks()[block].len() == 1
    }

    pub fn choice_count(&self) -> usize {
        self.choices.len()
    }

    /// The point that has one choice from each block.
    pub fn point(&self, choices: &[Choice]) -> Rows {
        let mut rows = Rows::new(self.domain.row.len());
        let point = rows.push(self.domain.row);
        for (features, &choice) in self.additive.blocks().iter().zip(choices) {
            let values = &self.values[self.choices[choice as usize].start as usize..];
            features.iter().zip(values).for_each(|(&feature, &value)| point[feature] = value);
        }
        rows
    }

    /// Lists every point of a region. With an `anchor`, a block that is [`too_large`] lists only the anchor and the
    /// points that differ from it in one feature. Returns whether every menu has a choice.
    pub fn list(&mut self, region: &Region, anchor: Option<&[Value]>) -> bool {
        self.menus.clear();
        self.line_work = 0;
        self.vectors.clear();
        self.choices.clear();
        self.values.clear();
        let (domain, blocks) = (self.domain, self.additive.blocks());
        let most: usize = blocks.iter().map(|features| combinations(features, region).min(MOST_COMBINATIONS)).sum();
        self.vectors.reserve(most * self.width);
        self.choices.reserve(most);
        self.values.reserve(most);
        let (mut point, mut waiting) = (domain.bottom(region), Rows::new(domain.row.len()));
        for (block, features) in blocks.iter().enumerate() {
            self.menus.push(self.choices.len() as Choice..self.choices.len() as Choice);
            let line_work = domain.line_work(features);
            let mut list_line = |feature: usize, point: &[Value], positions: Range<usize>| {
                self.line_work += line_work;
                for position in positions {
                    waiting.push(point)[feature] = domain.value(position);
                    if waiting.len() == BATCH {
                        self.add_to_menu(block, &mut waiting);
                    }
                }
            };
            if let Some(anchor) = anchor.filter(|_| too_large(features, region)) {
                for &feature in features {
                    list_line(feature, anchor, domain.line(feature, region[feature].clone(), &mut anchor.to_vec()));
                }
            } else {
                let _ = domain.for_each_line(features, region, &mut point, &mut |point, open| {
                    list_line(features[features.len() - 1], point, open);
                    ControlFlow::Continue(())
                });
            }
            self.add_to_menu(block, &mut waiting);
            if self.menus[block].is_empty() {
                return false;
            }
        }
        true
    }

    /// Makes a choice of each of these points, and empties the list of them.
    fn add_to_menu(&mut self, block: usize, points: &mut Rows) {
        let (first, width, output) = (self.choices.len(), self.width, self.additive.output());
        self.vectors.resize((first + points.len()) * width, Lanes::default());
        self.additive.add_block(Some(block), points, &mut self.vectors[first * width..]);
        let mut moments = ([0.0; LANES], [0.0; LANES]);
        for (offset, point) in points.iter().enumerate() {
            let (from, to, lane) = ((first + offset) * width, self.choices.len() * width, offset % LANES);
            if lane == 0 {
                moments = dispatch!(Level::new(), simd => output.moments_each(simd, &self.vectors[from..]));
            }
            let (level, variance) = (self.sign * moments.0[lane], moments.1[lane]);
            // Where every member is flat, the tighter value stands for the looser ones.
            let repeats = |last| self.level(last) == level && self.vector(last) == &self.vectors[from..][..width];
            if self.menus[block].clone().next_back().is_some_and(repeats) {
                continue;
            }
            if from != to {
                self.vectors.copy_within(from..from + width, to);
            }
            self.choices.push(Summary { level, variance, start: self.values.len() as u32 });
            self.values.extend(self.additive.blocks()[block].iter().map(|&feature| point[feature]));
            self.menus[block].end += 1;
        }
        self.vectors.truncate(self.choices.len() * width);
        points.clear();
    }
}

/// Whether a block has too many combinations in a region to list them.
pub(super) fn too_large(features: &[usize], region: &Region) -> bool {
    combinations(features, region) > MOST_COMBINATIONS
}

fn combinations(features: &[usize], region: &Region) -> usize {
    features.iter().fold(1, |count, &feature| count.saturating_mul(region[feature].len()))
}
