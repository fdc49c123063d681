//! Edits to specs and model files.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};

use super::draw::pick;
use crate::tests::support::forged;

/// Replaces a word or a sign.
pub(crate) fn text(text: &str, random: &mut ChaCha8Rng) -> String {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    let mut words: Vec<&[u8]> = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).collect();
    let numbers: Vec<usize> = (0..words.len()).filter(|&at| words[at][0].is_ascii_digit()).collect();
    let at = if numbers.is_empty() || random.random() {
        random.random_range(0..words.len())
    } else {
        pick(random, &numbers)
    };
    let odd =
        ["", "0", "-1", "nan", "inf", "-inf", "1e308", "9223372036854775807", "200", "[]", "[[", "\"", "\0", "x0"];
    words[at] = if random.random_bool(0.7) { pick(random, &odd).as_bytes() } else { pick(random, &words) };
    String::from_utf8(words.concat()).unwrap()
}

/// Changes a value or two, and signs the result as a fit would.
pub(crate) fn model_file(text: &str, random: &mut ChaCha8Rng) -> String {
    forged(text, |file| {
        for _ in 0..random.random_range(1..=2) {
            let key = pick(random, &["terms", "terms", "terms", "features", "features", "spec", "sums", "link", ""]);
            edit(if key.is_empty() || file.get(key).is_none() { file } else { &mut file[key] }, random);
        }
    })
}

fn edit(value: &mut Value, random: &mut ChaCha8Rng) {
    let (goes_deeper, at) = (random.random_bool(0.88), random.random_range(0..1 << 20));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let key = fields.keys().nth(at % fields.len()).unwrap().clone();
            if goes_deeper { edit(&mut fields[&key], random) } else { drop(fields.shift_remove(&key)) }
        }
        Value::Array(items) if !items.is_empty() => {
            let at = at % items.len();
            match random.random_range(0..4) {
                _ if goes_deeper => edit(&mut items[at], random),
                0 => items.reverse(),
                1 => items.insert(at, items[at].clone()),
                2 => drop(items.remove(at)),
                _ => items.clear(),
            }
        }
        Value::Bool(flag) => *flag ^= true,
        Value::Number(number) if number.is_u64() => *value = json!(pick(random, &[0, 1, 2, 3, 17, 1 << 32, u64::MAX])),
        Value::Number(number) => {
            let old = number.as_f64().unwrap();
            *value = json!(pick(random, &[-old, old + 0.5, old - 1.0, 0.0, 7.0, 1e-320, 1e39, 1e308, -1e308]));
        }
        Value::String(_) => {
            *value = json!(pick(random, &["", "x0", "x1", "a", "increasing", "decreasing", "free", "categorical"]))
        }
        _ => *value = [json!(1.5), json!([]), json!([0, 1]), json!([[0.5]]), Value::Null][at % 5].clone(),
    }
}
