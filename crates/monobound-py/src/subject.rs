//! What a call is about: a model, or an ensemble whose members are in Python.

use monobound::Result;
use monobound::data::Batch;
use monobound::outside::Outside;
use monobound::search::Ensemble;
use pyo3::prelude::*;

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
pub struct OpenSubject<'a> {
    pub ensemble: &'a dyn Ensemble,
    pub batch: &'a Batch<'a>,
    pub caller: &'a Caller<'a>,
}

/// What a review may compare its rows with: a reference table, and another subject with its own features of the rows.
#[derive(FromPyObject)]
pub struct ComparedWith<'py>(Option<Table<'py>>, Option<(Subject, Table<'py>)>);

fn lend_any<T>(table: Option<&Table<'_>>, work: impl FnOnce(Option<&Batch<'_>>) -> PyResult<T>) -> PyResult<T> {
    match table {
        Some(table) => table.lend(|batch| work(Some(batch))),
        None => work(None),
    }
}

impl Subject {
    /// For a model with a champion, the fit that gives its doubt.
    pub fn own_fit(&self) -> Option<monobound::Model> {
        if let Self::Model(model) = self { model.get().0.own_fit() } else { None }
    }

    /// As [`study`](Self::study), with the reference and the other subject, where they are given.
    pub fn compare<T: Send>(
        &self,
        table: &Table<'_>,
        ComparedWith(reference, other): &ComparedWith<'_>,
        job: &Job,
        work: impl FnOnce(OpenSubject<'_>, Option<&Batch<'_>>, Option<OpenSubject<'_>>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (other, features) = other.as_ref().map(|(subject, table)| (subject, table)).unzip();
        lend_any(reference.as_ref(), |reference| {
            lend_any(features, |features| {
                self.study(table, job, |case| match other.zip(features) {
                    Some((other, batch)) => other.open(batch, case.caller, |other| work(case, reference, Some(other))),
                    None => work(case, reference, None),
                })
            })
        })
    }

    pub fn study<T: Send>(
        &self,
        table: &Table<'_>,
        job: &Job,
        work: impl FnOnce(OpenSubject<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        table.lend(|batch| job.run(table.py(), |caller| self.open(batch, caller, work)))
    }

    /// For work that is parallel only over rows. One row stays on this thread: waking another takes longer than
    /// scoring it.
    pub fn score<T: Send>(
        &self,
        table: &Table<'_>,
        job: &Job,
        work: impl FnOnce(OpenSubject<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        table.lend(|batch| {
            let work = |caller: &Caller<'_>| self.open(batch, caller, work);
            if batch.rows() == 1 { job.run_here(table.py(), work) } else { job.run(table.py(), work) }
        })
    }

    fn open<T>(
        &self,
        batch: &Batch<'_>,
        caller: &Caller<'_>,
        work: impl FnOnce(OpenSubject<'_>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Model(model) => work(OpenSubject { ensemble: &model.get().0, batch, caller }),
            Self::Outside(reference, function) => {
                let (reference, members) = (&reference.get().0, function.members(caller));
                let ensemble = &Outside::new(reference, &members).with_categories_of(batch)?;
                work(OpenSubject { ensemble, batch, caller })
            }
        }
    }
}
