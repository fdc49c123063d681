//! The textbook tests and intervals behind the findings. A `size` is an effective number of independent cases.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::beta::beta_reg;
use statrs::function::gamma::gamma_ur;

use crate::family::Family;

/// The standard errors on each side of a 95% interval.
pub(super) const Z: f64 = 1.959_963_984_540_054;
/// The chance that one kind of finding warns of a model that is right. Its tests share it (Bonferroni).
pub(super) const FALSE_ALARMS: f64 = 0.01;
/// Fewer cases than this are too few for a test that rests on a normal approximation.
pub(super) const FEWEST_CASES: f64 = 30.0;

pub(super) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}

/// Wilson's 95% interval for a rate.
pub(super) fn wilson(rate: f64, size: f64) -> [f64; 2] {
    let pull = Z * Z / size;
    let reach = Z * ((rate * (1.0 - rate) + pull / 4.0) / size).sqrt();
    [-reach, reach].map(|reach| ((rate + pull / 2.0 + reach) / (1.0 + pull)).clamp(0.0, 1.0))
}

/// Katz's 95% interval for the ratio of two independent rates, each above zero and with its size.
pub(super) fn ratio_interval(rates: [(f64, f64); 2]) -> [f64; 2] {
    let error = rates.iter().map(|(rate, size)| (1.0 - rate) / (rate * size)).sum::<f64>().sqrt();
    [-Z, Z].map(|errors| rates[0].0 / rates[1].0 * libm::exp(errors * error))
}

/// The Jeffreys test: the probability that the true rate is at most `predicted`, under Beta(events + ½, others + ½).
pub(super) fn jeffreys(predicted: f64, observed: f64, size: f64) -> f64 {
    let (predicted, observed) = (predicted.clamp(0.0, 1.0), observed.clamp(0.0, 1.0));
    let [events, others] = [observed, 1.0 - observed].map(|share| share * size + 0.5);
    if events.min(others) < 1e4 {
        return beta_reg(events, others, predicted);
    }
    // statrs cuts its continued fraction short here. The signed root of the deviance from the median is normal.
    let total = events + others - 2.0 / 3.0;
    let median = (events - 1.0 / 3.0) / total;
    normal_cdf((total * Family::Bernoulli.deviance(predicted, median)).max(0.0).sqrt().copysign(predicted - median))
}

/// The probability of at most this many events in `size` trials. Where that is a half or more, it may be given as 1.
pub(super) fn binomial_cdf(events: f64, size: f64, rate: f64) -> f64 {
    if events >= size * rate {
        return 1.0;
    }
    // statrs cuts its continued fraction short for large sizes. Below the mean, the terms soon fall away.
    let ways = libm::lgamma(size + 1.0) - libm::lgamma(events + 1.0) - libm::lgamma(size - events + 1.0);
    let mut term = libm::exp(ways + events * libm::log(rate) + (size - events) * libm::log1p(-rate));
    let (mut sum, mut count) = (0.0, events);
    while term > f64::EPSILON * sum {
        sum += term;
        term *= count * (1.0 - rate) / ((size - count + 1.0) * rate);
        count -= 1.0;
    }
    sum
}

/// Student's t for the mean of `size` cases. Beyond 100,000 it no longer changes, and statrs loses digits.
pub(super) fn student(size: f64) -> impl ContinuousCDF<f64, f64> {
    let freedom = (size - 1.0).clamp(1.0, 1e5);
    StudentsT::new(0.0, 1.0, freedom).expect("the degrees of freedom are positive")
}

/// The p-value of the G-test that two samples, given as their counts in each bin, come from one distribution.
pub(super) fn g_test(bins: &[[f64; 2]]) -> f64 {
    let totals = [0, 1].map(|side| bins.iter().map(|bin| bin[side]).sum::<f64>());
    let term = |bin: &[f64; 2], side: usize| {
        let expected = (bin[0] + bin[1]) * totals[side] / (totals[0] + totals[1]);
        if bin[side] > 0.0 { bin[side] * libm::log(bin[side] / expected) } else { 0.0 }
    };
    let half_statistic: f64 = bins.iter().map(|bin| term(bin, 0) + term(bin, 1)).sum();
    if bins.len() < 2 || half_statistic <= 0.0 { 1.0 } else { gamma_ur((bins.len() - 1) as f64 / 2.0, half_statistic) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_is_scipys_for_any_number_of_cases() {
        // From scipy.stats.binom.cdf.
        for (events, size, rate, tail) in [
            (0.0, 114.0, 0.02, 9.99477e-02),
            (58.0, 3500.0, 0.02, 7.94802e-02),
            (3.0, 10.0, 0.7, 1.05921e-02),
            (19995000.0, 1000000000.0, 0.02, 1.29389e-01),
        ] {
            assert!((binomial_cdf(events, size, rate) / tail - 1.0_f64).abs() < 1e-4, "{size}");
        }
    }

    #[test]
    fn the_jeffreys_test_is_scipys_for_any_number_of_cases() {
        // From scipy.stats.beta.cdf(predicted, events + 0.5, size - events + 0.5).
        for (predicted, events, size, p_value) in [
            (0.02, 3.0, 40.0, 2.00314e-02),
            (0.1, 9990.0, 100000.0, 5.41423e-01),
            (0.1, 10300.0, 100000.0, 8.16913e-04),
            (0.3, 30001000.0, 100000000.0, 4.13624e-01),
            (1e-06, 1050.0, 1000000000.0, 5.78063e-02),
        ] {
            assert!((jeffreys(predicted, events / size, size) / p_value - 1.0_f64).abs() < 1e-3, "{size}");
        }
    }
}
