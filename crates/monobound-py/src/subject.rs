//! What a call is about: a model, or an ensemble whose members are in Python.

use monobound::assess::{ExplainOptions, Explanation, Predictions};
use monobound::data::Batch;
use monobound::outside::{self, Members, Outside};
use monobound::search::{self, Ensemble, SearchOptions};
use monobound::{PredictOptions, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::job::{Caller, Job};
use crate::model::Model;
use crate::outside::{Function, Reference};
use crate::table::Table;

#[derive(FromPyObject)]
pub enum Subject {
    Model(Py<Model>),
    Outside(Py<Reference>, Function),
}

/// A subject, a batch of its features and the line to Python, with the GIL released.
pub struct Case<'a> {
    pub ensemble: &'a dyn Ensemble,
    pub labels: Option<&'a [String; 2]>,
    pub batch: &'a Batch<'a>,
    pub caller: &'a Caller<'a>,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    Model(&'a monobound::Model),
    Outside(&'a Outside<'a, &'a dyn Members>),
}

/// `Bounded._search`: epsilon, measure, method, pairs and budget.
#[derive(FromPyObject)]
pub struct Search(Option<f64>, PyBackedStr, PyBackedStr, PyBackedStr, Option<u64>);

impl Subject {
    pub fn study<T: Send>(
        &self,
        table: &Table<'_>,
        job: &Job,
        work: impl FnOnce(Case<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        table.lend(|batch| job.run(table.py(), |caller| self.open(batch, caller, work)))
    }

    /// For work that is parallel only over rows. One row stays on this thread: waking another takes longer than
    /// scoring it.
    pub fn score<T: Send>(
        &self,
        table: &Table<'_>,
        job: &Job,
        work: impl FnOnce(Case<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        table.lend(|batch| {
            let work = |caller: &Caller<'_>| self.open(batch, caller, work);
            if batch.rows() == 1 { job.run_here(table.py(), work) } else { job.run(table.py(), work) }
        })
    }

    fn open<T>(&self, batch: &Batch<'_>, caller: &Caller<'_>, work: impl FnOnce(Case<'_>) -> Result<T>) -> Result<T> {
        match self {
            Self::Model(model) => {
                let model = &model.get().0;
                let labels = model.training().labels.as_ref();
                work(Case { ensemble: model, labels, batch, caller, kind: Kind::Model(model) })
            }
            Self::Outside(reference, function) => {
                let (reference, members) = (&reference.get().0, function.members(caller));
                let ensemble = &Outside::new(reference, &members as &dyn Members).with_categories_of(batch)?;
                work(Case { ensemble, labels: reference.labels.as_ref(), batch, caller, kind: Kind::Outside(ensemble) })
            }
        }
    }
}

impl<'a> Case<'a> {
    pub fn predict(&self, options: &PredictOptions) -> Result<Predictions<'a>> {
        match self.kind {
            Kind::Model(model) => model.predict(self.batch, options, self.caller),
            Kind::Outside(outside) => outside.predict(self.batch, options, self.caller),
        }
    }

    pub fn explain(&self, row: usize, options: &ExplainOptions) -> Result<Explanation<'a>> {
        match self.kind {
            Kind::Model(model) => model.explain(self.batch, row, options, self.caller),
            Kind::Outside(outside) => outside.explain(self.batch, row, options, self.caller),
        }
    }

    pub fn search(&self, Search(epsilon, measure, method, pairs, budget): &Search) -> Result<SearchOptions> {
        let usual = if let Kind::Model(_) = self.kind { search::DEFAULT_BUDGET } else { outside::DEFAULT_BUDGET };
        Ok(SearchOptions {
            epsilon: *epsilon,
            measure: measure.parse()?,
            method: method.parse()?,
            pairs: pairs.parse()?,
            budget: budget.unwrap_or(usual),
        })
    }
}
