//! Awkward specs and tables.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::tests::frame::{Frame, normal};

pub const GRADES: [&str; 4] = ["a", "b", "c", "d"];

pub(crate) fn pick<T: Copy>(random: &mut ChaCha8Rng, options: &[T]) -> T {
    options[random.random_range(0..options.len())]
}

/// A spec that is usually valid, and a table for it with the columns `x0`, `x1`, …, `w` and `y`.
pub(crate) fn problem(random: &mut ChaCha8Rng) -> (String, Frame) {
    let (rows, count) = (pick(random, &[1, 2, 3, 8, 40, 40, 200, 200]), random.random_range(1..=5));
    let list = pick(random, &["", "strong", "weak"]);
    let listed = if list.is_empty() || count < 2 { 0 } else { random.random_range(2..=count) };
    let shared = keys(random, &["increasing", "decreasing"], list == "strong");
    let (mut features, mut frame, mut previous) = (String::new(), Frame::default(), numbers(random, rows));
    for at in 0..count {
        let own = keys(random, &["increasing", "decreasing", "free", "categorical"], false);
        let (name, keys) = (format!("x{at}"), if at < listed { &shared } else { &own });
        features += &format!("{name} = {{ {keys} }}\n");
        if random.random_bool(0.85) {
            previous = numbers(random, rows);
        }
        frame = match keys.contains("order") {
            true => frame.texts(&name, previous.iter().map(|&x| if x.is_nan() { "" } else { GRADES[x as usize % 4] })),
            false => frame.numbers(&name, previous.clone()),
        };
    }

    let mut spec = String::from("target = 'y'\n");
    let mut lists = |key: &str, among: usize, random: &mut ChaCha8Rng| {
        let one = |_| {
            let mut members: Vec<usize> = (0..among).collect();
            members.shuffle(random);
            members.truncate(random.random_range(2..=among));
            members.sort_unstable();
            members.iter().map(|at| format!("x{at}")).collect::<Vec<_>>()
        };
        spec += &format!("{key} = {:?}\n", (0..1 + among / 3).map(one).collect::<Vec<_>>());
    };
    if listed > 0 {
        lists(list, listed, random);
    }
    if count > 1 && random.random_bool(0.3) {
        lists("groves", count, random);
    }
    let is_regression = random.random_bool(0.4);
    spec += if is_regression { "task = 'regression'\n" } else { "" };
    spec += pick(random, &["", "", "weight = 'w'\n"]);
    spec += pick(random, &["", "", "special = [-1, 3]\n"]);

    let weights = pick(random, &[[0.0, 1.0, 2.0], [1e-100, 1.0, 1e100], [1e-9, 1e-9, 1.0], [5e-324, 1e-320, 1e-310]]);
    let frame = frame.numbers("w", (0..rows).map(|_| pick(random, &weights)).collect::<Vec<_>>());
    let (noise, signal) =
        (pick(random, &[0.0, 0.3, 1.0]), if random.random_bool(0.5) { previous } else { numbers(random, rows) });
    let outcome = |x: f64| match is_regression {
        true => (if x.is_nan() { 0.0 } else { x }) + noise * normal(random),
        false => f64::from((x > 1.0) ^ random.random_bool(noise / 2.0)),
    };
    (format!("{spec}[features]\n{features}"), frame.numbers("y", signal.into_iter().map(outcome).collect::<Vec<_>>()))
}

fn keys(random: &mut ChaCha8Rng, shapes: &[&str], is_strong: bool) -> String {
    let shape = pick(random, shapes);
    let mut keys = vec![format!("shape = '{shape}'")];
    let is_monotone = shape.ends_with("creasing");
    if is_monotone && !is_strong && random.random_bool(0.15) {
        return format!("{}, order = {GRADES:?}", keys[0]);
    }
    let mut maybe = |applies: bool, key: &str, values: &[&str]| {
        if applies && random.random_bool(0.25) {
            keys.push(format!("{key} = {}", pick(random, values)));
        }
    };
    let found = ["width", "quantile", "woe"].map(|method| format!("{{ method = '{method}', count = 4 }}"));
    maybe(shape != "categorical", "special", &["[0]", "[]", "[1, 2, 4]", "[1e100]", "[0, 'none']"]);
    maybe(shape != "categorical", "cap", &["2", "0.5", "-1e100", "1e-320"]);
    maybe(
        shape != "categorical" && !is_strong,
        "bins",
        &["[1, 4]", "[-1e100, 0, 1e100]", &found[0], &found[1], &found[2]],
    );
    maybe(is_monotone && !is_strong, "missing", &["'largest'", "'smallest'"]);
    maybe(is_monotone, "grid", &["2", "5", "[1, 2]", "[-1e100, 0.25, 1e100]"]);
    maybe(is_monotone && !is_strong, "within", &["[1, 3]", "[-inf, 1]", "[0.5, inf]", "[1e50, 1e60]", "[0, 5e-324]"]);
    keys.join(", ")
}

fn numbers(random: &mut ChaCha8Rng, rows: usize) -> Vec<f64> {
    let (kind, missing) = (random.random_range(0..11), pick(random, &[0.0, 0.0, 0.0, 0.0, 0.2, 0.2, 0.95, 1.0]));
    let number = |_| {
        let (small, bell) = (f64::from(random.random_range(0..6)), normal(random));
        let number = match kind {
            0..3 => small,
            3 => small / 10.0,
            4 => 2.0 * bell,
            5 => 2.0,
            6 => pick(random, &[-1e100, -1.0, -0.0, 0.0, 5e-324, 1e-300, 2.0, 1e100]),
            7 => 1.0 + small * f64::EPSILON,
            8 => small * 1e-160,
            9 => (30.0 * bell).exp(),
            _ => 1e15 + small,
        };
        if random.random_bool(missing) { f64::NAN } else { number }
    };
    (0..rows).map(number).collect()
}
