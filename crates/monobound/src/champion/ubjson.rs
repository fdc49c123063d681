//! Universal Binary JSON (draft 12), as far as XGBoost writes it.

use serde_json::Value as Json;

use super::{Problem, damaged};

/// XGBoost's files are nested about a quarter as deep.
const DEEPEST: usize = 32;

pub(super) fn read(bytes: &[u8]) -> Result<Json, Problem> {
    let mut rest = Reader(bytes);
    rest.value(None, DEEPEST).ok_or_else(|| damaged(format_args!("at byte {}", bytes.len() - rest.0.len())))
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn skips(&mut self, marker: u8) -> bool {
        self.0.first() == Some(&marker) && self.take::<1>().is_some()
    }

    /// No text or container is longer than the bytes that are left.
    fn length(&mut self, depth: usize) -> Option<usize> {
        usize::try_from(self.value(None, depth)?.as_u64()?).ok().filter(|&length| length <= self.0.len())
    }

    fn text(&mut self, depth: usize) -> Option<String> {
        let length = self.length(depth)?;
        String::from_utf8(self.0.split_off(..length)?.to_vec()).ok()
    }

    /// The items of a typed array have no `marker` of their own.
    fn value(&mut self, marker: Option<u8>, depth: usize) -> Option<Json> {
        let depth = depth.checked_sub(1)?;
        Some(match marker.or_else(|| self.take().map(u8::from_be_bytes))? {
            b'Z' => Json::Null,
            b'T' => true.into(),
            b'F' => false.into(),
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' => u8::from_be_bytes(self.take()?).into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?).into(),
            b'd' => f64::from(f32::from_be_bytes(self.take()?)).into(),
            b'D' => f64::from_be_bytes(self.take()?).into(),
            b'S' => self.text(depth)?.into(),
            b'[' => {
                let marker = if self.skips(b'$') {
                    Some(self.take::<1>().filter(|it| b"iUIlLdD".contains(&it[0]))?[0])
                } else {
                    None
                };
                let count = self.skips(b'#').then(|| self.length(depth))??;
                Json::Array((0..count).map(|_| self.value(marker, depth)).collect::<Option<_>>()?)
            }
            b'{' => {
                let mut object = serde_json::Map::new();
                while !self.skips(b'}') {
                    object.insert(self.text(depth)?, self.value(None, depth)?);
                }
                object.into()
            }
            _ => return None,
        })
    }
}
