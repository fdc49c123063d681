//! Short plain numbers, read eight bytes at once.
//!
//! Most cells are such, and their lengths and signs vary from row to row. A general parser spends most of its time on
//! branches that it cannot predict, and this has none.

const ONES: u64 = u64::from_le_bytes([1; 8]);
/// For each sign, the powers of ten.
const DIVISORS: [[f64; 8]; 2] =
    [[1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7], [-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7]];

/// The number in the first `length` bytes, if they are an optional minus, digits, and at most one `mark`.
#[inline]
pub(super) fn short_number(bytes: [u8; 8], length: usize, mark: u8) -> Option<f64> {
    let sign = usize::from(bytes[0] == b'-');
    let length = length.wrapping_sub(sign);
    if !(1..=8 - sign).contains(&length) {
        return None;
    }
    // Each byte becomes its digit's value, with the last digit in the top byte and zeros in front.
    let digits = ((u64::from_le_bytes(bytes) >> (8 * sign)) ^ (ONES * 0x30)) << (8 * (8 - length));
    // A one in each byte that is over 9.
    let others = ((digits.wrapping_add(ONES * 0x76) | digits) >> 7) & ONES;
    let (at_mark, has_mark) = (others.wrapping_mul(0xff), others != 0);
    let is_well_formed = (others & others.wrapping_sub(1) == 0)
        & (digits & at_mark == others * u64::from(mark ^ 0x30))
        & (length > usize::from(has_mark));
    // The digits before the mark move up over it.
    let before = others - u64::from(has_mark);
    let digits = (digits & !(before | at_mark)) | (digits & before) << 8;
    let places = others.leading_zeros() as usize / 8 % 8;
    // Both are exact, so the quotient is correctly rounded.
    is_well_formed.then(|| f64::from(whole(digits)) / DIVISORS[sign][places])
}

/// Eight digits as a number: each step joins neighbours into pairs, then fours, then the whole.
#[inline]
fn whole(digits: u64) -> u32 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32
}
