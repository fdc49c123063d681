//! Bytes to text.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::buffer::Blocks;
use crate::error::{Fault, quote};

const BLOCK_BYTES: usize = 1 << 18;
const SAMPLE_BYTES: usize = 1 << 14;

/// A stream of bytes as UTF-8. A byte-order mark names the encoding, or the user does, or it is detected.
pub(crate) struct Decoded<R> {
    source: R,
    bytes: Vec<u8>,
    /// Not chosen while the text is ASCII, which says nothing of what follows.
    decoder: Option<Decoder>,
    read: u64,
    size: Option<u64>,
}

impl<R: Read> Decoded<R> {
    pub fn new(source: R, size: Option<u64>, encoding: Option<&str>) -> Result<Self, Fault> {
        let named = |label: &str| {
            let problem = format!("--encoding {} is not known; try utf-8, windows-1252 or utf-16le", quote(label));
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| Fault::new(problem))
        };
        let decoder = encoding.map(named).transpose()?.map(Encoding::new_decoder);
        Ok(Self { source, bytes: Vec::with_capacity(BLOCK_BYTES), decoder, read: 0, size })
    }

    /// Reads up to `count` more bytes, and tells whether the source may have more still.
    fn fetch(&mut self, count: usize) -> Result<bool, Fault> {
        let fetched = self.source.by_ref().take(count as u64).read_to_end(&mut self.bytes)?;
        self.read += fetched as u64;
        Ok(fetched == count)
    }
}

impl<R: Read + Send> Blocks for Decoded<R> {
    fn append_to(&mut self, text: &mut String) -> Result<bool, Fault> {
        self.bytes.clear();
        let mut more = self.fetch(BLOCK_BYTES)?;
        if self.decoder.is_none() && !self.bytes.is_ascii() {
            more = more && self.fetch(SAMPLE_BYTES)?;
            let first = Encoding::ascii_valid_up_to(&self.bytes);
            let end = self.bytes.len().min(first + SAMPLE_BYTES);
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&self.bytes[first.saturating_sub(16)..end], !more && end == self.bytes.len());
            self.decoder = Some(detector.guess(None, Utf8Detection::Allow).new_decoder());
        }
        let Some(decoder) = &mut self.decoder else {
            text.push_str(&UTF_8.decode_without_bom_handling(&self.bytes).0);
            return Ok(more);
        };
        let room = decoder.max_utf8_buffer_length_without_replacement(self.bytes.len()).expect("a block is small");
        let mut block = String::with_capacity(room);
        let (result, _) = decoder.decode_to_string_without_replacement(&self.bytes, &mut block, !more);
        text.push_str(&block);
        match result {
            DecoderResult::InputEmpty => Ok(more),
            _ => Err(Fault::new(format!(
                "the text is not valid {}; name its encoding with --encoding, or save the file as UTF-8",
                decoder.encoding().name()
            ))
            .on_line(1)),
        }
    }

    fn fraction_read(&self) -> Option<f64> {
        self.size.map(|size| (self.read as f64 / size.max(1) as f64).min(1.0))
    }
}
