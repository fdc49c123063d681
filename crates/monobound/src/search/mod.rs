//! Stage two: the tightest confident point on each side of a row.
//!
//! A search may stop early, but what it returns is always a point of the row's domain that plain scoring calls
//! confident. Budgets count work, never time, so an answer does not depend on the machine.

mod budget;
mod cheapest;
mod climb;
mod domain;
mod guided;
mod march;
mod poll;
mod pruned;
mod region;
mod state;

use std::sync::{Mutex, PoisonError};

pub use crate::ensemble::{Ensemble, Measure, Score};

use crate::choice::choice;
use crate::encode::{Rows, Value};
use crate::ensemble::{DecisionRule, Policy};
use crate::family::Link;
use crate::order::{Pairs, Side};
use crate::progress::Meter;
use crate::{Error, Result, Silent, limits};
pub(crate) use cheapest::{Cheapest, Point, Problem, Separable, Verdict};
use domain::{Domain, Grids};
use guided::Guided;
use march::March;
use poll::Poll;
use pruned::Workspace;
pub(crate) use region::{Region, partition_point};
use state::SearchState;

choice! {
    /// How the domain is searched. Given the budget, all find the same bound.
    Method, "search" {
        /// A good witness at once, then branch and bound on the mean and the variance. An ensemble that is not
        /// a [`Model`](crate::Model) gets the witness, then a march, and so does one with trees.
        Pruned = "pruned",
        /// The paper's march, with a heap.
        FastMarch = "fast-march",
        /// The paper's march, with a linear scan.
        March = "march",
    }
}

/// The default number of evaluations for one side of one row.
pub const DEFAULT_BUDGET: u64 = 100_000;

/// Every point costs a pass through the trees. So unless the budget is raised, a march over them gets this many
/// evaluations: under the interval rule, and under the paper's.
const TREE_TRIALS: [u64; 2] = [128, 512];

/// Trees take as long for a few points as for a whole run of them, which this many rows' marches about fill.
const ROWS_OVER_TREES: usize = 8;

/// The budgets of the rows that are searched together, at most. A march remembers every point that it scores.
const SHARED_BUDGET: u64 = 1 << 26;

/// What counts as confident, and how to search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOptions {
    /// A point is confident when its uncertainty is below this. `None` is the policy's.
    pub epsilon: Option<f64>,
    /// What is compared with ε. `None` is the policy's.
    pub measure: Option<Measure>,
    /// How the domain is searched.
    pub method: Method,
    /// Which kinds of pairwise monotonicity may be used.
    pub pairs: Pairs,
    /// Evaluations for one side of one row: a point scored, or as much work in a bounding step. Under the interval rule,
    /// a wide table's bounds get a proof only when this is above [`DEFAULT_BUDGET`].
    pub budget: u64,
}

impl Default for SearchOptions {
    fn default() -> Self {
        let (measure, method, pairs) = Default::default();
        Self { epsilon: None, measure, method, pairs, budget: DEFAULT_BUDGET }
    }
}

/// Checked options.
#[derive(Clone, Copy, Debug)]
struct Settings {
    epsilon: f64,
    measure: Measure,
    method: Method,
    pairs: Pairs,
    budget: u64,
    /// What a mean is divided by before the link, so that the climb's paces suit it.
    scale: f64,
    /// A threshold, when only the decision at it is wanted.
    settle: Option<f64>,
    /// Whether wide domains get a proof too.
    is_thorough: bool,
}

/// A confident point that is ordered against a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    /// Its value of every feature.
    pub values: Vec<Value>,
    /// Its mean, which is the bound.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
}

/// Why a search ended. Its witness is valid whatever the reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It proved that the domain holds no tighter witness.
    Proven,
    /// It spent its budget.
    BudgetSpent,
    /// It had budget left, but a proof was unlikely to finish. A raised budget is all spent on the proof.
    ProofGivenUp,
    /// Only a decision was wanted, and it found a witness that settles it, or proved that none does.
    DecisionSettled,
    /// This side was not searched.
    #[default]
    NotSearched,
}

/// The outcome of the search on one side of one row. The default is that of no search.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bound {
    /// The tightest witness found.
    pub witness: Option<Witness>,
    /// Why the search ended.
    pub stop: Stop,
    /// Points that a march visited, or nodes that the pruned search opened.
    pub iterations: u64,
    /// The work spent, in evaluations.
    pub evaluations: u64,
}

impl Bound {
    /// Whether it is proven that the domain holds no tighter witness.
    pub(crate) fn is_exact(&self) -> bool {
        self.stop == Stop::Proven
    }
}

/// One point that a march visited.
#[derive(Clone, Debug, PartialEq)]
pub struct Visit {
    /// Its value of every feature.
    pub values: Vec<Value>,
    /// Its score.
    pub score: Score,
}

/// Searches the rows of one ensemble.
pub struct Searcher<'a> {
    ensemble: &'a dyn Ensemble,
    settings: Settings,
    grids: Grids,
    /// Those that no thread is using.
    workspaces: Mutex<Vec<Workspace>>,
}

/// A search that hands out points and is handed their scores, so that many can share each call to an ensemble.
trait Resumable {
    /// Appends the points that it needs scored next; none when it has ended.
    fn propose(&mut self, points: &mut Rows);
    fn resume(&mut self, scores: &[Score]);
    fn finish(self) -> Bound;
}

impl<'a> Searcher<'a> {
    /// Checks the options against the ensemble.
    ///
    /// # Errors
    /// [`Error::Option`] when one is out of range, or does not suit the task.
    pub fn new(ensemble: &'a dyn Ensemble, options: &SearchOptions) -> Result<Self> {
        let SearchOptions { epsilon, measure, method, pairs, budget } = *options;
        let Policy { rule, epsilon, measure, .. } = Policy::of(ensemble).with_confidence(ensemble, measure, epsilon)?;
        if !(1..=limits::BUDGET).contains(&budget) {
            return Err(Error::Option(format!("budget must be from 1 to {}; got {budget}", limits::BUDGET)));
        }
        let scale = if ensemble.family().link_kind() == Link::Logit { 1.0 } else { ensemble.unit() };
        let settings = Settings { epsilon, measure, method, pairs, budget, scale, settle: None, is_thorough: false };
        Ok(Self { ensemble, settings, grids: Grids::new(ensemble.encoder()), workspaces: Mutex::default() }.under(rule))
    }

    /// Sets the effort for a rule. The paper's bound is the witness's mean itself, and so is worth a proof; under the
    /// interval rule, what a proof adds is lost in the width of the witness's interval.
    pub(crate) fn under(mut self, rule: DecisionRule) -> Self {
        self.settings.is_thorough = rule == DecisionRule::Paper || self.settings.budget > DEFAULT_BUDGET;
        self
    }

    /// Makes each search stop once it has settled the decision at this threshold, or shown that it cannot.
    pub(crate) fn settling(mut self, threshold: f64) -> Self {
        self.settings.settle = Some(threshold);
        self
    }

    /// Searches one side of one row.
    ///
    /// # Errors
    /// Those of [`Ensemble::score`].
    pub fn bound(&self, row: &[Value], side: Side) -> Result<Bound> {
        Ok(self.bound_all(&[(row, side)], &Meter::new(&Silent, 1))?.remove(0))
    }

    /// Marches on one side of one row, and also returns the points visited, in order: the paper's tables 4 and 5.
    ///
    /// # Errors
    /// Those of [`Ensemble::score`].
    pub(crate) fn trace(&self, row: &[Value], side: Side) -> Result<(Bound, Vec<Visit>)> {
        let Some(domain) = self.domain(row, side) else { return Ok((NO_DOMAIN, Vec::new())) };
        let meter = Meter::new(&Silent, 1);
        let mut march = self.march(domain, side, &meter)?;
        march.trace = Some(Vec::new());
        self.drive(vec![&mut march], &meter)?;
        let trace = march.trace.take().unwrap_or_default();
        Ok((march.finish(), trace))
    }

    /// How many rows to search together, so that their points share each call to the ensemble.
    pub(crate) fn rows_at_once(&self) -> usize {
        let has_trees = self.ensemble.certified().is_some_and(|model| model.trees().is_some());
        let wanted = if has_trees { ROWS_OVER_TREES } else { self.ensemble.rows_at_once() };
        wanted.min((SHARED_BUDGET / self.settings.budget) as usize).max(1)
    }

    /// Runs these searches on this thread. `meter` is only asked whether to go on.
    pub(crate) fn bound_all(&self, tasks: &[(&[Value], Side)], meter: &Meter<'_>) -> Result<Vec<Bound>> {
        let domains = tasks.iter().map(|&(row, side)| Some((self.domain(row, side)?, side)));
        match (self.settings.method, self.ensemble.certified()) {
            (Method::Pruned, Some(model)) => {
                let idle = || self.workspaces.lock().unwrap_or_else(PoisonError::into_inner);
                let (kept, encoder, additive) = (idle().pop(), self.ensemble.encoder(), model.additive());
                let mut workspace = kept.unwrap_or_else(|| Workspace::new(additive, encoder.spec().features().len()));
                // A threshold means nothing to the terms alone.
                let has_trees = model.trees().is_some();
                let settings = Settings { settle: self.settings.settle.filter(|_| !has_trees), ..self.settings };
                let (mut bounds, mut marches, mut places) = (Vec::new(), Vec::new(), Vec::new());
                for domain in domains {
                    let Some((domain, side)) = domain else {
                        bounds.push(NO_DOMAIN);
                        continue;
                    };
                    let state = SearchState::new(encoder, &settings, domain.row, side);
                    let of_terms = workspace.search(encoder, additive, &domain, state, meter)?;
                    if has_trees && (of_terms.witness.is_some() || !of_terms.is_exact()) {
                        marches.push(self.with_trees(&of_terms, domain, side, meter)?);
                        places.push(bounds.len());
                    }
                    bounds.push(of_terms);
                }
                idle().push(workspace);
                self.drive(marches.iter_mut().collect(), meter)?;
                places.into_iter().zip(marches).for_each(|(place, march)| bounds[place] = march.finish());
                Ok(bounds)
            }
            (Method::Pruned, None) => self.run(domains, Guided::new, meter),
            _ => self.run(domains, |march| march, meter),
        }
    }

    /// Goes on from the best witness of a model's terms alone. Trees change no point's confidence, so it is still a
    /// witness, and where there is none that proof stands. But they reorder the means, so only a march can prove it the
    /// tightest.
    fn with_trees<'b>(
        &'b self,
        of_terms: &Bound,
        domain: Domain<'b>,
        side: Side,
        meter: &Meter<'_>,
    ) -> Result<Guided<'b>> {
        let (mut state, mut scores) = (self.state(domain.row, side), Vec::new());
        if let Some(Witness { values, .. }) = &of_terms.witness {
            self.ensemble.score(&Rows::one(values), self.settings.measure, &mut scores)?;
            state.offer(values, &scores[0]);
        }
        state.iterations = of_terms.iterations;
        state.budget.spend(of_terms.evaluations * budget::EVALUATION);
        if self.settings.budget <= DEFAULT_BUDGET {
            state.budget.give_up_after(TREE_TRIALS[usize::from(self.settings.is_thorough)]);
        }
        March::new(domain, state, &mut Poll::new(meter)).map(Guided::new)
    }

    /// Runs a search that is built on a march in each domain.
    fn run<'b, R: Resumable>(
        &'b self,
        domains: impl Iterator<Item = Option<(Domain<'b>, Side)>>,
        build: impl Fn(March<'b>) -> R,
        meter: &Meter<'_>,
    ) -> Result<Vec<Bound>> {
        let start = |(domain, side)| self.march(domain, side, meter).map(&build);
        let mut searches = domains.map(|domain| domain.map(start).transpose()).collect::<Result<Vec<_>>>()?;
        self.drive(searches.iter_mut().flatten().collect(), meter)?;
        Ok(searches.into_iter().map(|search| search.map_or(NO_DOMAIN, R::finish)).collect())
    }

    fn domain<'b>(&'b self, row: &'b [Value], side: Side) -> Option<Domain<'b>> {
        Domain::new(self.ensemble.encoder(), &self.grids, row, side, self.settings.pairs)
    }

    fn march<'b>(&'b self, domain: Domain<'b>, side: Side, meter: &Meter<'_>) -> Result<March<'b>> {
        let state = self.state(domain.row, side);
        March::new(domain, state, &mut Poll::new(meter))
    }

    fn state<'b>(&'b self, row: &'b [Value], side: Side) -> SearchState<'b> {
        SearchState::new(self.ensemble.encoder(), &self.settings, row, side)
    }

    /// Runs searches to their end, with one call to the ensemble for each round of all of them.
    fn drive(&self, mut searches: Vec<&mut impl Resumable>, meter: &Meter<'_>) -> Result<()> {
        let mut points = Rows::new(self.ensemble.encoder().spec().features().len());
        let (mut scores, mut ends, mut poll) = (Vec::new(), Vec::new(), Poll::new(meter));
        loop {
            points.clear();
            ends.clear();
            ends.push(0);
            searches.retain_mut(|search| {
                search.propose(&mut points);
                let proposed = Some(&points.len()) != ends.last();
                ends.extend(proposed.then_some(points.len()));
                proposed
            });
            if searches.is_empty() {
                return Ok(());
            }
            scores.clear();
            self.ensemble.score(
                &self.ensemble.encoder().spec().following(&points),
                self.settings.measure,
                &mut scores,
            )?;
            for (search, span) in searches.iter_mut().zip(ends.windows(2)) {
                search.resume(&scores[span[0]..span[1]]);
            }
            // A round costs a call and a visit to the frontier, however few its points.
            poll.after((points.len() as u64).max(poll::INTERVAL / 64))?;
        }
    }
}

/// No supported point is ordered against the row, which proves that it has no witness.
const NO_DOMAIN: Bound = Bound { witness: None, stop: Stop::Proven, iterations: 0, evaluations: 0 };
