//! What a workbook says of the results that were saved with its formulas.

use std::fs::File;
use std::io::BufReader;

use calamine::DataRef;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use crate::text::{STALE, UNCALCULATED};

/// From the workbook's `calcPr` element (ISO/IEC 29500-1, 18.2.2).
#[derive(Clone, Copy, Default)]
pub(super) enum Calculation {
    #[default]
    Current,
    /// It asks to be calculated on opening, as one does that a library wrote. A spreadsheet program drops the request
    /// once it has done so.
    Awaited,
    /// It is calculated only on demand, or was saved before that was done, so a result may be that of older inputs.
    Stale,
}

impl Calculation {
    /// `None` if the workbook does not say, or is damaged, which reading it will then report.
    pub fn of(file: &File) -> Option<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file)).ok()?;
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("xl/workbook.xml").ok()?));
        let mut buffer = Vec::new();
        loop {
            match xml.read_event_into(&mut buffer).ok()? {
                Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == "calcPr" => {
                    return Some(Self::declared_by(&tag));
                }
                Event::Eof => return None,
                _ => buffer.clear(),
            }
        }
    }

    fn declared_by(tag: &BytesStart<'_>) -> Self {
        let is = |name: &str, values: &[&str]| {
            tag.try_get_attribute(name).ok().flatten().is_some_and(|attribute| values.contains(&&*attribute.value))
        };
        if is("calcMode", &["manual"]) || is("calcCompleted", &["0", "false"]) {
            Self::Stale
        } else if is("fullCalcOnLoad", &["1", "true"]) {
            Self::Awaited
        } else {
            Self::Current
        }
    }

    /// The mark that stands in for a formula's saved result, if that cannot be trusted.
    pub fn doubt(self, result: &DataRef<'_>) -> Option<&'static [u8]> {
        match (self, result) {
            (Self::Stale, _) => Some(STALE),
            // What a library that calculates nothing saves.
            (_, DataRef::Empty) | (Self::Awaited, DataRef::Float(0.0) | DataRef::Int(0)) => Some(UNCALCULATED),
            (Self::Awaited, DataRef::String(text)) if text.is_empty() => Some(UNCALCULATED),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_is_a_result_only_in_a_workbook_that_was_calculated() {
        let doubt = |attributes: &str| {
            let tag = BytesStart::from_content(format!("calcPr {attributes}"), "calcPr".len());
            Calculation::declared_by(&tag).doubt(&DataRef::Float(0.0))
        };
        assert_eq!(doubt(r#"calcId="191029" calcMode="auto""#), None);
        assert_eq!(doubt(r#"fullCalcOnLoad="1""#), Some(UNCALCULATED));
        assert_eq!(doubt(r#"calcCompleted="0""#), Some(STALE));
    }
}
