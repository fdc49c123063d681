//! Finding bin edges from the training data.

use super::{Distribution, Target};
use crate::spec::{BinMethod, Bins, Feature, Task};

/// Cuts by weight of evidence are chosen among this many quantiles.
const CANDIDATES: usize = 200;

/// The edges of a feature's bins, ascending; none when it is not binned.
///
/// `sample` yields each number, in the user's units, with its row.
pub(super) fn edges(
    feature: &Feature,
    numbers: &Distribution,
    sample: impl Iterator<Item = (usize, f64)>,
    target: &Target,
) -> Vec<f64> {
    let (method, count, [least, most]) = match (&feature.bins, numbers.range()) {
        (Some(Bins::Edges(edges)), _) => return edges.clone(),
        (Some(Bins::Found { method, count }), Some(range)) => (method, *count, range),
        _ => return Vec::new(),
    };
    let mut edges = match method {
        BinMethod::Width => (1..count).map(|edge| least + (most - least) * edge as f64 / count as f64).collect(),
        BinMethod::Quantile => quantile_edges(numbers, count),
        BinMethod::Woe => evidence_edges(&quantile_edges(numbers, CANDIDATES), count, sample, target),
    };
    let [low, high] = feature.within;
    edges.extend([low, high.next_up()].iter().filter(|&&end| least < end && end <= most));
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

fn quantile_edges(numbers: &Distribution, count: usize) -> Vec<f64> {
    let values = numbers.values();
    // An edge at the least value would open a bin with nothing below it, so that value gets a bin to itself.
    let second = values.get(1).copied().unwrap_or(values[0]);
    let quantiles = (1..count).filter_map(|edge| numbers.quantile(edge as f64 / count as f64));
    let mut edges: Vec<f64> = quantiles.map(|edge| edge.max(second)).collect();
    edges.dedup();
    edges
}

/// Makes, one at a time, the cut that adds most information value (for regression, explained variance).
fn evidence_edges(
    candidates: &[f64],
    count: usize,
    sample: impl Iterator<Item = (usize, f64)>,
    target: &Target,
) -> Vec<f64> {
    // Entry `i` is the weight and the weighted target below candidate `i - 1`; the last is the whole sample's.
    let mut below = vec![[0.0; 2]; candidates.len() + 2];
    for (row, number) in sample {
        let bin = &mut below[candidates.partition_point(|&edge| edge <= number) + 1];
        bin[0] += target.weights[row];
        bin[1] += target.weights[row] * target.values[row];
    }
    for position in 1..below.len() {
        below[position] = [below[position][0] + below[position - 1][0], below[position][1] + below[position - 1][1]];
    }
    let [all_weight, all_sum] = below[below.len() - 1];
    let information = |from: usize, to: usize| {
        let (weight, sum) = (below[to][0] - below[from][0], below[to][1] - below[from][1]);
        // A bin with under a twentieth of an even share of the rows has too few to estimate its rate from.
        if weight < all_weight / (20 * count) as f64 {
            return f64::NEG_INFINITY;
        }
        if target.task == Task::Regression {
            return (sum - weight * all_sum / all_weight).powi(2) / weight;
        }
        let events = (sum + 0.5) / (all_sum + 0.5);
        let others = (weight - sum + 0.5) / (all_weight - all_sum + 0.5);
        (events - others) * (events / others).ln()
    };
    let mut cuts = vec![0, below.len() - 1];
    while cuts.len() <= count {
        let gains = cuts.windows(2).flat_map(|bin| {
            (bin[0] + 1..bin[1])
                .map(|cut| (information(bin[0], cut) + information(cut, bin[1]) - information(bin[0], bin[1]), cut))
        });
        let Some((_, cut)) = gains.filter(|(gain, _)| *gain > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        cuts.insert(cuts.partition_point(|&other| other < cut), cut);
    }
    cuts[1..cuts.len() - 1].iter().map(|&cut| candidates[cut - 1]).collect()
}
