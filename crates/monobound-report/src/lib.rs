//! A report on a model and a table, as one HTML file that needs no network and no scripts; and its plots, one at a
//! time, as SVG.
//!
//! ```
//! use monobound::simulate::LoanBook;
//! use monobound::{FitOptions, Model, Silent};
//! use monobound_report::{Plot, Report, ReportOptions};
//!
//! let book = LoanBook::simulate(2000, 0);
//! let model = Model::fit(&LoanBook::spec(), &book.batch(), &FitOptions::default(), &Silent)?;
//! let options = ReportOptions { threshold: Some(0.3), ..ReportOptions::default() };
//! let report = Report::new(&model, &book.batch(), None, &options, &Silent)?;
//! assert!(report.svg(Plot::Curve("income"))?.starts_with("<svg"));
//! assert!(report.html()?.contains(&model.fingerprint()));
//! # Ok::<(), monobound::Error>(())
//! ```
//!
//! The figures come from [`monobound::review`]. `draw` knows only of scales and shapes, `plots` draws the figures with
//! it, and `page` puts words around them. Every piece of a user's text passes through maud, which escapes it.

mod draw;
mod page;
mod plots;
mod report;

pub use plots::Plot;
pub use report::{Report, ReportOptions};
