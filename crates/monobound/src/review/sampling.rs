//! What the figures that average over rows share.

use crate::{Error, Result};

pub(super) fn require_rows(rows: usize) -> Result<usize> {
    if rows == 0 { Err(Error::in_table("there are no rows below the header")) } else { Ok(rows) }
}
