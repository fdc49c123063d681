//! A model in forms that need no monobound: SQL for a warehouse, and a scorecard for a spreadsheet.

mod scorecard;
mod sql;

pub use scorecard::{Points, scorecard};
pub use sql::{Dialect, View, extra_referrals, sql};
