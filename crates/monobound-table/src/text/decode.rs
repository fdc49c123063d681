//! Bytes to text.

use std::fs::File;
use std::io::{Read, Seek};
use std::sync::{Arc, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::buffer::Blocks;
use crate::error::{Fault, quote};

const BLOCK_BYTES: usize = 1 << 18;
const SAMPLE_BYTES: usize = 1 << 14;

/// A stream of bytes as UTF-8. A byte-order mark names the encoding, or the user does, or it is detected.
pub(crate) struct Decoded {
    source: Box<dyn Read + Send>,
    bytes: Vec<u8>,
    /// Not chosen while the text is ASCII, which says nothing of what follows.
    decoder: Option<Decoder>,
    /// Where to tell that a code page was guessed.
    guess: Arc<OnceLock<&'static str>>,
    /// A handle that shares its position with the file under `source`, which may be compressed.
    file: Option<File>,
}

impl Decoded {
    pub fn new(
        source: Box<dyn Read + Send>,
        file: Option<File>,
        encoding: Option<&str>,
        guess: Arc<OnceLock<&'static str>>,
    ) -> Result<Self, Fault> {
        let named = |label: &str| {
            let problem = format!("--encoding {} is not known; try utf-8, windows-1252 or utf-16le", quote(label));
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| Fault::new(problem))
        };
        let decoder = encoding.map(named).transpose()?.map(Encoding::new_decoder);
        Ok(Self { source, bytes: Vec::with_capacity(BLOCK_BYTES), decoder, guess, file })
    }

    /// Reads up to `count` more bytes, and tells whether the source may have more still.
    fn fetch(&mut self, count: usize) -> Result<bool, Fault> {
        Ok(self.source.by_ref().take(count as u64).read_to_end(&mut self.bytes)? == count)
    }
}

impl Blocks for Decoded {
    fn append_to(&mut self, text: &mut String) -> Result<bool, Fault> {
        self.bytes.clear();
        let mut more = self.fetch(BLOCK_BYTES)?;
        if self.decoder.is_none() && !self.bytes.is_ascii() {
            more = more && self.fetch(SAMPLE_BYTES)?;
            let first = Encoding::ascii_valid_up_to(&self.bytes);
            let end = self.bytes.len().min(first + SAMPLE_BYTES);
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&self.bytes[first.saturating_sub(16)..end], !more && end == self.bytes.len());
            let encoding = detector.guess(None, Utf8Detection::Allow);
            if encoding != UTF_8 && Encoding::for_bom(&self.bytes).is_none() {
                self.guess.get_or_init(|| encoding.name());
            }
            self.decoder = Some(encoding.new_decoder());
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
        let mut file = self.file.as_ref()?;
        Some((file.stream_position().ok()? as f64 / file.metadata().ok()?.len().max(1) as f64).min(1.0))
    }
}
