//! The fitted ensemble: a sum of tabulated terms under a link, for the central model and every member at once.

mod around;
mod axis;
pub(crate) mod certificate;
pub(crate) mod cohorts;
mod exposure;
mod file;
pub(crate) mod forest;
mod hull;
mod offset;
mod recalibration;
pub(crate) mod term;
mod trees;

use std::collections::BTreeSet;

use fearless_simd::{Level, dispatch};
use indexmap::IndexSet;

use around::Around;
pub(crate) use axis::Axis;
use cohorts::Cohorts;
pub(crate) use file::FORMAT;
use forest::Forest;
pub use recalibration::Recalibration;
pub(crate) use term::Term;
pub(crate) use trees::Boosted;

use crate::Result;
use crate::data::Notation;
use crate::encode::{Encoder, Population, Rows, Value};
use crate::ensemble::{
    Additive, Ensemble, Leverage, Mean, Measure, Outcomes, Output, Policy, Quantiles, Score, Summands, Sums, Training,
};
use crate::lanes::Lanes;
use crate::spec::{Spec, Task, merge_overlapping};

/// Points that go through a term together. Their sums and its table then fit in the first-level cache.
pub(crate) const RUN: usize = 64;

/// A model that predicts, with an ensemble of additive ones that give its doubt. Each is certified to obey the spec for
/// every input.
#[derive(Clone, Debug)]
pub struct Model {
    encoder: Encoder,
    output: Output,
    terms: Vec<Term>,
    boosted: Option<Boosted>,
    champion: Option<Forest>,
    training: Training,
    policy: Policy,
    /// What reasons are measured against. A file of format 1 lacks it, and only the training rows could supply it.
    cohorts: Option<Cohorts>,
    /// What drift is measured from, likewise.
    population: Option<Population>,
    recalibration: Option<Recalibration>,
    exposures: Vec<Vec<f64>>,
    /// Monotone features that a list, a formula or a term joins.
    blocks: Vec<Vec<usize>>,
    /// The terms that read each block; and last, those that read none.
    block_terms: Vec<Vec<usize>>,
    /// The blocks whose terms are worth reducing to smaller tables, for a search [around](Around) one row.
    foldable: Vec<usize>,
    simd: Level,
}

impl Model {
    /// The only way to make a model, so that none exists without its certificate. It starts with the paper's policy.
    pub(crate) fn certify(
        encoder: Encoder,
        output: Output,
        mut terms: Vec<Term>,
        training: Training,
    ) -> std::result::Result<Self, String> {
        if training.labels.is_some() != (encoder.spec().task() == Task::Classification) {
            return Err("its labels do not suit its task".into());
        }
        let is_sound = |Leverage { centre, spread }| {
            centre.abs() < certificate::LARGEST_VALUE && spread > training.form_error / 2.0
        };
        if !(0.0..certificate::LARGEST_VALUE).contains(&training.form_error) || !training.leverage.is_none_or(is_sound)
        {
            return Err("its form error is out of range".into());
        }
        for (position, term) in terms.iter_mut().enumerate() {
            if output.mean() == Mean::Average {
                term.central = term.averages(&output);
            }
            term.certify(&encoder, output.width()).map_err(|problem| format!("term {position}: {problem}"))?;
        }
        let (blocks, block_terms) = blocks(encoder.spec(), &terms);
        let is_foldable = |&block: &usize| {
            around::is_foldable(encoder.spec(), &blocks[block], block_terms[block].iter().map(|&term| &terms[term]))
        };
        let foldable = (0..blocks.len()).filter(is_foldable).collect();
        let (link, mean) = (output.family().link_kind(), Some(training.target_mean));
        let policy = Policy::paper(Outcomes { link, mean, variance: training.target_variance });
        Ok(Self {
            encoder,
            output,
            terms,
            boosted: None,
            champion: None,
            training,
            policy,
            cohorts: None,
            population: None,
            recalibration: None,
            exposures: Vec::new(),
            blocks,
            block_terms,
            foldable,
            simd: Level::new(),
        })
    }

    /// The same fitted model with another policy, such as a [`Predictor`](crate::Predictor)'s.
    ///
    /// # Errors
    /// [`Error::Option`](crate::Error::Option) when the policy does not suit it.
    pub fn with_policy(self, policy: Policy) -> Result<Self> {
        Ok(Self { policy: policy.checked(self.spec().family())?, ..self })
    }

    /// The same model, remembering the notation that its training table was read in. This changes its fingerprint.
    #[must_use]
    pub fn with_notation(self, notation: Notation) -> Self {
        Self { encoder: self.encoder.with_notation(notation), ..self }
    }

    /// The same model, with what its training rows look like.
    pub(crate) fn with_cohorts(self, cohorts: Option<Cohorts>) -> std::result::Result<Self, &'static str> {
        let suit = cohorts.iter().all(|cohorts| cohorts.suit(self.encoder.profiles()));
        if suit { Ok(Self { cohorts, ..self }) } else { Err("its cohorts do not suit its features") }
    }

    /// The same model, with a summary of its training data.
    pub(crate) fn with_population(self, population: Option<Population>) -> std::result::Result<Self, &'static str> {
        let suits = population.iter().all(|population| population.suits(self.spec().predictors().len()));
        if suits { Ok(Self { population, ..self }) } else { Err("its population does not suit its features") }
    }

    pub(crate) fn with_features_that_matter(mut self, names: Option<Vec<String>>) -> Self {
        self.training.matter = names;
        self
    }

    pub(crate) fn population(&self) -> Option<&Population> {
        self.population.as_ref()
    }

    pub(crate) fn cohorts(&self) -> Option<&Cohorts> {
        self.cohorts.as_ref()
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        self.encoder.spec()
    }

    /// The number of members.
    pub fn members(&self) -> usize {
        self.output.members()
    }

    /// The terms whose sum the central model and each member predict from.
    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// How it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }

    /// What its mean is.
    pub fn mean(&self) -> Mean {
        self.output.mean()
    }

    /// The pairs of features that share a surface, so that the effect of one depends on the other: those of groves, and
    /// then the others in the order in which they were chosen. A surface over a list's total counts for each of its
    /// features.
    pub fn interactions(&self) -> Vec<[usize; 2]> {
        let mut pairs = IndexSet::new();
        for term in &self.terms {
            for (position, axis) in term.axes.iter().enumerate() {
                for &second in term.axes[position + 1..].iter().flat_map(|other| other.coordinate.features()) {
                    let firsts = axis.coordinate.features().iter().filter(|&&first| first != second);
                    pairs.extend(firsts.map(|&first| [first.min(second), first.max(second)]));
                }
            }
        }
        pairs.into_iter().collect()
    }

    /// How the members' sums give an interval under a policy.
    pub(crate) fn quantiles(&self, policy: &Policy) -> Quantiles {
        let unit = self.output.link_unit();
        let form_error = unit * self.training.form_error / self.weight_of_terms();
        let quantiles = Quantiles::new(self, policy, self.members(), form_error, unit);
        match self.training.leverage.zip(self.terms.first()) {
            Some((leverage, intercept)) => {
                quantiles.tilted(leverage, intercept.averages(&self.output)[0], &self.output)
            }
            None => quantiles,
        }
    }

    /// Its terms as the search sees them. They give its variance, and its mean too unless it has trees.
    pub(crate) fn additive(&self) -> &dyn Additive {
        self
    }

    /// The central model's sum of some of the terms, point by point: log odds, or on the scale of the standardised target.
    pub(crate) fn central_sums(&self, terms: impl IntoIterator<Item = usize>, points: &Rows) -> Vec<f64> {
        let mut sums = vec![0.0; points.len()];
        self.add_terms(Vec::from_iter(terms).iter().copied(), points, 0, Sums { central: &mut sums, members: &mut [] });
        sums
    }

    /// The same for each member.
    pub(crate) fn member_sums(&self, terms: impl IntoIterator<Item = usize>, points: &Rows) -> Vec<Lanes> {
        let mut sums = vec![Lanes::default(); points.len() * self.output.width()];
        self.add_terms(Vec::from_iter(terms).iter().copied(), points, 0, Sums { central: &mut [], members: &mut sums });
        sums
    }

    /// Hands `each` the sums for one run of points after another, with the first of them.
    fn for_each_run(&self, points: &Rows, mut each: impl FnMut(Sums<'_>, usize)) {
        let mut members = Vec::new();
        for first in (0..points.len()).step_by(RUN) {
            let central = &mut [0.0; RUN][..(points.len() - first).min(RUN)];
            members.clear();
            members.resize(central.len() * self.output.width(), Lanes::default());
            let wanted = if self.output.mean() == Mean::Central { &mut *central } else { &mut [] };
            self.add_terms(0..self.terms.len(), points, first, Sums { central: wanted, members: &mut members });
            each(Sums { central, members: &mut members }, first);
        }
    }

    fn score_run(&self, sums: Sums<'_>, measure: Measure, scores: &mut Vec<Score>) {
        dispatch!(self.simd, simd => self.output.score_each(simd, sums, measure, scores));
    }

    /// Adds these terms for as many points, from `first` on, as there are `sums` for.
    fn add_terms(&self, terms: impl Iterator<Item = usize> + Clone, points: &Rows, first: usize, sums: Sums<'_>) {
        term::add_terms(self.simd, terms.map(|term| &self.terms[term]), (points, first), self.output.width(), sums);
    }

    fn terms_of(&self, block: Option<usize>) -> impl Iterator<Item = &Term> + Clone {
        self.block_terms[block.unwrap_or(self.blocks.len())].iter().map(|&term| &self.terms[term])
    }
}

fn blocks(spec: &Spec, terms: &[Term]) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
    let movable = |term: &Term| {
        // An axis with one knot tells only levels apart, and those never move. So it joins no block to another.
        let axes = term.axes.iter().filter(|axis| axis.knots.len() > 1 || term.axes.len() != 2);
        axes.flat_map(|axis| axis.coordinate.features()).flat_map(|at| spec.movers(at)).copied().collect::<Vec<_>>()
    };
    let groups =
        spec.groups().iter().map(|group| group.features().iter().flat_map(|at| spec.movers(at)).copied().collect());
    let blocks = merge_overlapping(groups.chain(terms.iter().map(movable)).filter(|read| !read.is_empty()));
    let mut block_terms = vec![Vec::new(); blocks.len() + 1];
    for (position, term) in terms.iter().enumerate() {
        let block = movable(term).first().and_then(|feature| blocks.iter().position(|block| block.contains(feature)));
        block_terms[block.unwrap_or(blocks.len())].push(position);
    }
    (blocks, block_terms)
}

impl Ensemble for Model {
    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn target_variance(&self) -> f64 {
        self.training.target_variance
    }

    /// The one scoring path: every prediction and every witness goes through it.
    fn score(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) -> Result<()> {
        self.for_each_run(points, |sums, first| {
            self.add_trees(points, first, None, sums.central);
            self.score_run(sums, measure, scores);
        });
        Ok(())
    }

    /// A central model is read alone.
    fn means(&self, points: &Rows) -> Result<Vec<f64>> {
        let mut scores = Vec::new();
        Ok(match self.output.mean() {
            Mean::Central => {
                let mut sums = self.central_sums(0..self.terms.len(), points);
                sums.chunks_mut(RUN).enumerate().for_each(|(run, sums)| self.add_trees(points, run * RUN, None, sums));
                sums.into_iter().map(|sum| self.output.prediction(sum)).collect()
            }
            Mean::Average => {
                self.score(points, Measure::Variance, &mut scores)?;
                scores.iter().map(|score| score.mean).collect()
            }
        })
    }

    fn score_intervals(
        &self,
        points: &Rows,
        policy: &Policy,
        scores: &mut Vec<Score>,
        intervals: &mut Vec<[f64; 2]>,
    ) -> Result<()> {
        let quantiles = self.quantiles(policy);
        self.for_each_run(points, |sums, first| {
            let boosts = self.boosts(points, first, sums.central.len());
            let trees = boosts.as_ref().map(|boosts| (self.weight_of_terms(), &boosts[..]));
            let members = (&*sums.members, &self.known_sums(points, first, sums.central.len())[..]);
            dispatch!(self.simd, simd => self.output.interval_each(simd, members, &quantiles, trees, intervals));
            self.add_trees(points, first, boosts, sums.central);
            self.score_run(sums, policy.measure, scores);
        });
        Ok(())
    }

    fn policy(&self) -> Option<&Policy> {
        Some(&self.policy)
    }

    fn labels(&self) -> Option<&[String; 2]> {
        self.training.labels.as_ref()
    }

    fn certified(&self) -> Option<&Self> {
        Some(self)
    }
}

impl Additive for Model {
    fn output(&self) -> &Output {
        &self.output
    }

    fn score_terms(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) {
        self.for_each_run(points, |sums, _| self.score_run(sums, measure, scores));
    }

    fn blocks(&self) -> &[Vec<usize>] {
        &self.blocks
    }

    fn partners(&self, block: usize) -> Vec<usize> {
        let sources =
            |at: usize| self.spec().features()[at].followed().map_or(vec![at], |formula| formula.reads().collect());
        let read = self.terms_of(Some(block)).flat_map(Term::features).flat_map(sources);
        Vec::from_iter(BTreeSet::from_iter(read.filter(|feature| !self.blocks[block].contains(feature))))
    }

    fn around<'a>(&'a self, row: &'a [Value]) -> Box<dyn Summands + 'a> {
        Box::new(Around::new(self, row))
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::simulate::LoanBook;
    use crate::{FitOptions, Silent};

    #[test]
    fn scores_are_the_same_to_the_bit_at_every_vector_width() {
        let book = LoanBook::simulate(2000, 0);
        let options = FitOptions { members: Some(21), ..FitOptions::default() };
        let mut model = Model::fit(&LoanBook::spec(), &book.batch(), &options, &Silent).unwrap();
        let rows = model.encoder.read(&book.batch()).unwrap().encode();
        let best = Level::new();
        let levels = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2), Some(best)];
        let mut score = |level| {
            let (mut scores, mut intervals) = (Vec::new(), Vec::new());
            model.simd = level;
            model.score(&rows, Measure::LogitVariance, &mut scores).unwrap();
            model.score_intervals(&rows, &Policy::of(&model), &mut scores, &mut intervals).unwrap();
            (scores, intervals)
        };
        let narrowest = score(Level::baseline());
        for level in levels.into_iter().flatten() {
            assert_eq!(score(level), narrowest, "{level:?}");
        }
    }
}
