//! A small owned table of named columns, of numbers or of text.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::data::{Batch, Column, Series};
use crate::{FitOptions, Model, Silent};

#[derive(Clone, Debug, Default)]
pub struct Frame(pub Vec<(String, Series)>);

impl Frame {
    pub(crate) fn numbers(mut self, name: &str, numbers: impl IntoIterator<Item = f64>) -> Self {
        self.0.push((name.into(), Series::Numbers(numbers.into_iter().collect())));
        self
    }

    pub(crate) fn texts(mut self, name: &str, cells: impl IntoIterator<Item = impl ToString>) -> Self {
        let labels: Vec<String> = cells.into_iter().map(|cell| cell.to_string()).collect();
        self.0.push((name.into(), Series::Text { codes: (0..labels.len() as u32).collect(), labels }));
        self
    }

    /// Rows of numbers, drawn one at a time.
    pub(crate) fn simulate<const N: usize>(
        names: [&str; N],
        rows: usize,
        seed: u64,
        draw: impl Fn(&mut ChaCha8Rng) -> [f64; N],
    ) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Self::of_rows(names, &(0..rows).map(|_| draw(&mut random)).collect::<Vec<_>>())
    }

    pub(crate) fn of_rows<const N: usize>(names: [&str; N], rows: &[[f64; N]]) -> Self {
        (0..N).fold(Self::default(), |frame, at| frame.numbers(names[at], rows.iter().map(|row| row[at])))
    }

    pub(crate) fn columns(&self) -> Vec<(&str, Column<'_>)> {
        let columns = self.0.iter().map(|(name, series)| match series {
            Series::Numbers(numbers) => (name.as_str(), Column::Numbers(numbers)),
            Series::Text { codes, labels } => (name.as_str(), Column::Text { codes, labels }),
            _ => unreachable!("a frame holds numbers and text"),
        });
        columns.collect()
    }

    pub(crate) fn batch(&self) -> Batch<'_> {
        Batch::new(self.columns()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fit(&self, spec: &str) -> Model {
        let options = FitOptions { members: Some(16), ..FitOptions::default() };
        Model::fit(&spec.parse().unwrap(), &self.batch(), &options, &Silent).unwrap()
    }

    pub(crate) fn means(&self, model: &Model) -> Vec<f64> {
        crate::tests::support::means(model, &self.batch())
    }
}

/// 1 with the probability that these log odds give, and otherwise 0.
pub(crate) fn event(random: &mut ChaCha8Rng, log_odds: f64) -> f64 {
    f64::from(random.random_bool(1.0 / (1.0 + (-log_odds).exp())))
}

pub(crate) fn normal(random: &mut ChaCha8Rng) -> f64 {
    random.sample(rand_distr::StandardNormal)
}
