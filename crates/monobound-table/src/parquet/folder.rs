//! The parts of a table that Spark, Dask, Hive or pyarrow wrote as a folder.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::error::{Fault, quote};
use crate::format::Format;

/// The folders in which Delta Lake, Hudi and Spark's streams log which parts are current.
const LOGS: [&str; 3] = ["_delta_log", ".hoodie", "_spark_metadata"];
/// How a folder's name spells a missing value: by Hive's custom, and in DuckDB up to 1.4.
const NO_VALUE: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];
/// Deeper than any partitioning, so a loop of links.
const MAX_DEPTH: usize = 32;

/// Where a part is, and what its path says of its rows.
#[derive(Clone, Debug, Default)]
pub(super) struct Location {
    pub path: PathBuf,
    /// Its path within the folder; empty for a table that is one file.
    pub name: PathBuf,
    /// The columns that folders such as `region=EU` name, with their values.
    pub partition: Vec<(String, Option<String>)>,
}

/// The parts in the order of their numbers, so that `part.2` comes before `part.10`.
pub(super) fn parts(folder: &Path) -> Result<Vec<Location>, Fault> {
    let mut parts = Vec::new();
    gather(&Location { path: folder.to_owned(), ..Location::default() }, &mut parts)?;
    if parts.is_empty() {
        return Err(Fault::new("is a folder with no Parquet files in it"));
    }
    Ok(parts)
}

fn gather(folder: &Location, parts: &mut Vec<Location>) -> Result<(), Fault> {
    if folder.name.components().count() > MAX_DEPTH {
        return Err(Fault::new(format!("has folders nested more than {MAX_DEPTH} deep")));
    }
    let mut names =
        fs::read_dir(&folder.path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, Fault>>()?;
    names.sort_by_cached_key(|name| (natural_key(&name.to_string_lossy()), name.clone()));
    for name in names {
        let text = name.to_string_lossy();
        if LOGS.contains(&&*text) {
            return Err(Fault::new(format!(
                "is a table with a log ({text}), so its folder may hold uncommitted or deleted rows; export it \
                 as plain Parquet"
            )));
        }
        // Markers, checksums and work in progress: `_SUCCESS`, `.part-0.crc`, `_temporary`.
        if text.starts_with('.') || text.starts_with('_') && !text.contains('=') {
            continue;
        }
        let mut entry = Location {
            path: folder.path.join(&name),
            name: folder.name.join(&name),
            partition: folder.partition.clone(),
        };
        if entry.path.is_dir() {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let column = |(name, value)| (decode(name), (!NO_VALUE.contains(&value)).then(|| decode(value)));
            entry.partition.extend(text.split_once('=').map(column));
            gather(&entry, parts)?;
        } else if entry.path.is_file() && (Format::of(&entry.path) == Format::Parquet || !text.contains('.')) {
            parts.push(entry);
        } else {
            let name = quote(&entry.name.to_string_lossy());
            return Err(Fault::new(format!("is a folder, and its {name} is not a Parquet file; name one file in it")));
        }
    }
    Ok(())
}

/// A name with its numbers padded to one length.
fn natural_key(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let pad =
        |run: &[u8]| format!("{:0>1$}", run.escape_ascii().to_string(), if run[0].is_ascii_digit() { 20 } else { 0 });
    runs.map(pad).collect()
}
