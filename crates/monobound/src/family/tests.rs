use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::{Envelope, Family};

const ALL: [Family; 6] = [
    Family::Bernoulli,
    Family::Normal,
    Family::Poisson,
    Family::Gamma,
    Family::Tweedie { power: 1.5 },
    Family::Tweedie { power: 1.9 },
];

fn inverse(family: Family, eta: f32) -> f32 {
    dispatch!(Level::new(), simd => family.inverse_each(simd, f32x16::splat(simd, eta))[0])
}

/// The slope, the intercept and the error.
fn envelope(family: Family, low: f32, high: f32, mask: f32) -> [f64; 3] {
    let Envelope { slope, intercept, error } = dispatch!(Level::new(), simd => {
        family.envelope(simd, f32x16::splat(simd, low), f32x16::splat(simd, high), f32x16::splat(simd, mask))
    });
    [slope, intercept, error].map(|lanes| f64::from(lanes.0[0]))
}

fn derivative(of: impl Fn(f64) -> f64, at: f64) -> f64 {
    (of(at + 1e-4) - of(at - 1e-4)) / 2e-4
}

#[track_caller]
fn assert_near(ours: impl Into<f64>, exact: f64, family: Family) {
    let ours = ours.into();
    assert!((ours - exact).abs() <= 1e-5 * (1.0 + exact.abs()), "{family:?}: {ours}, not {exact}");
}

#[test]
fn an_envelope_holds_the_inverse_link_even_where_sums_round_differently() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for family in [Family::Bernoulli, Family::Normal, Family::Poisson] {
        for _ in 0..20_000 {
            // From a point to far past where the exponential is cut off.
            let reach = if family == Family::Normal || random.random_bool(0.8) { 6.0 } else { 50.0 };
            let low: f32 = random.random_range(-reach..reach);
            let high = low + reach * random.random_range(-18.0_f32..0.5).exp();
            let [slope, intercept, error] = envelope(family, low, high, 1.0);
            for step in 0..=32 {
                let eta = (low + (high - low) * step as f32 / 32.0).min(high);
                for rounded in [eta - 1e-6, eta, eta + 1e-6] {
                    let gap = f64::from(inverse(family, rounded)) - slope * f64::from(eta) - intercept;
                    assert!(gap.abs() <= error, "{family:?} at {eta} in {low}..{high}: {gap} passes {error}");
                }
            }
        }
    }
}

#[test]
fn an_envelope_is_no_wider_than_its_line_needs_and_empty_in_a_spare_lane() {
    for family in [Family::Bernoulli, Family::Poisson] {
        for (low, high) in [(-9.0, -8.5), (-3.0, 2.0), (-0.5, 0.5), (0.3, 0.6), (2.0, 5.0)] {
            let [slope, intercept, error] = envelope(family, low, high, 1.0);
            let etas = (0..=1000).map(|step| f64::from(low + (high - low) * step as f32 / 1000.0));
            let gaps: Vec<f64> = etas.map(|eta| family.inverse(eta) - slope * eta - intercept).collect();
            for side in [1.0, -1.0] {
                let widest = gaps.iter().map(|gap| side * gap).fold(0.0, f64::max);
                assert!(error < 1.01 * widest + 3e-6, "{family:?} in {low}..{high}: {error} for {widest}");
            }
            assert_eq!(envelope(family, low, high, 0.0), [0.0; 3]);
        }
    }
}

#[test]
fn the_derivatives_are_those_of_the_link_and_of_half_the_deviance() {
    for (family, eta) in ALL.into_iter().flat_map(|family| [-3.0, -0.4, 0.0, 1.7].map(|eta| (family, eta))) {
        let mean = family.inverse(eta);
        assert_near(family.link(mean), eta, family);
        assert_near(inverse(family, eta as f32), mean, family);
        let slope_at = |eta| derivative(|eta| family.inverse(eta), eta);
        let (slope, growth) = family.slope(mean as f32);
        assert_near(slope, slope_at(eta), family);
        assert_near(growth, derivative(slope_at, eta) / slope_at(eta), family);

        let gradient = |eta, target| derivative(|eta| family.deviance(family.inverse(eta), target) / 2.0, eta);
        let targets = [0.0, 1.0, 6.5].into_iter().filter(|&target| family.refuse(target).is_none());
        for target in targets.filter(|target| family.range().contains(target)) {
            let at = |eta: f64| {
                dispatch!(Level::new(), simd => {
                    family.derivatives(simd, f32x16::splat(simd, eta as f32), f32x16::splat(simd, target as f32)).map(|each| each[0])
                })
            };
            let [first, second] = at(eta);
            assert_near(first, gradient(eta, target), family);
            assert_near(second, derivative(|eta| gradient(eta, target), eta), family);
            let growth = (at(eta + 0.01)[1] / at(eta - 0.01)[1]).ln() / 0.02;
            assert!((family.skew(eta as f32, target as f32) - growth).abs() < 1e-3, "{family:?}");
        }
        assert_near(family.deviance(mean, mean), 0.0, family);
    }
}

#[test]
fn the_log_link_gives_the_same_bits_on_every_instruction_set() {
    let best = Level::new();
    let values = |level| {
        let of_step = |step: i16| {
            dispatch!(level, simd => {
                let eta = f32x16::from_fn(simd, |lane| f32::from(step) / 7.0 + lane as f32 / 113.0);
                [Family::Poisson.inverse_each(simd, eta).to_array(), ALL[4].derivatives(simd, eta, f32x16::splat(simd, 2.0))[0].to_array()]
            })
        };
        (-300..300).map(of_step).collect::<Vec<_>>()
    };
    for level in
        [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2), Some(best)].into_iter().flatten()
    {
        assert!(values(level) == values(Level::baseline()));
    }
}
