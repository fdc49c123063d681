//! What outside learners are given, and what is asked of outside models.

use monobound::data::{Batch, Column};
use monobound::encode::{Encoder, Rows, Sample};
use monobound::order::{Pairs, Side, reaches};
use monobound::outside::{Answers, Inputs, Outside, Reference, Violation, bootstrap_weights};
use monobound::{Error, Silent, Spec};

/// Every combination of these values in three features.
fn every_row(lists: &str, keys: &str) -> (Reference, Sample) {
    const VALUES: [f64; 7] = [0.0, 0.1, 0.2, 0.3, 1.0, 98.0, f64::NAN];
    let spec: Spec = format!(
        "target = 'y'\ntask = 'regression'\nspecial = [98]\n{lists}\n[features]\na = {keys}\nb = {keys}\nc = {keys}"
    )
    .parse()
    .unwrap();
    let [a, b, c] = [1, 7, 49].map(|period| (0..343).map(|row| VALUES[row / period % 7]).collect::<Vec<_>>());
    let y: Vec<f64> = (0..343).map(f64::from).collect();
    let columns = [("a", &a), ("b", &b), ("c", &c), ("y", &y)].map(|(name, values)| (name, Column::Numbers(values)));
    Reference::new(&spec, &Batch::new(columns).unwrap()).unwrap()
}

#[test]
fn no_move_down_raises_a_rising_input_or_changes_another() {
    for (lists, keys) in [
        ("strong = [['a', 'b', 'c']]", "'increasing'"),
        ("strong = [['a', 'b'], ['a', 'c']]", "{ shape = 'decreasing', cap = 0.3 }"),
        ("weak = [['a', 'b', 'c']]", "{ shape = 'increasing', within = [0.1, 0.3] }"),
        ("weak = [['a', 'c'], ['b', 'c']]", "{ shape = 'decreasing', bins = [0.1, 0.3] }"),
        ("", "{ shape = 'decreasing', within = [0.2, inf], bins = [0.1, 0.2, 1] }"),
    ] {
        let (reference, Sample { rows, .. }) = every_row(lists, keys);
        let inputs = Inputs::new(&reference.encoder, usize::MAX);
        let matrix = inputs.matrix(&rows);
        let embedded = || rows.iter().zip(matrix.chunks(inputs.columns().len()));
        let mut moves = 0;
        for (row, over) in embedded() {
            let is_below = |point| reaches(reference.encoder.spec(), row, point, Side::Lower, Pairs::Declared);
            for (point, under) in embedded().filter(|(point, _)| is_below(point)) {
                moves += usize::from(point != row);
                for (input, (under, over)) in inputs.columns().iter().zip(under.iter().zip(over)) {
                    let holds = under.to_bits() == over.to_bits() || (input.rises && under < over);
                    assert!(holds, "{lists}, {keys}: {} from {row:?} to {point:?}", input.name);
                }
            }
        }
        assert!(moves > 500, "{lists}, {keys}: {moves}");
    }
}

#[test]
fn the_probe_passes_a_model_that_obeys_and_returns_the_rows_of_one_that_does_not() {
    for lists in ["strong = [['a', 'b', 'c']]", "weak = [['a', 'b', 'c']]"] {
        let (reference, sample) = every_row(lists, "'increasing'");
        let probe = |second: [f64; 3]| {
            let members = |_: &Encoder, points: &Rows| {
                let member = |slopes: [f64; 3]| {
                    points
                        .iter()
                        .map(move |point| point.iter().zip(slopes).map(|(x, k)| k * x.height_or(0.0)).sum::<f64>())
                };
                Ok(Answers {
                    predictions: [[3.0, 2.0, 1.0], second].into_iter().flat_map(member).collect(),
                    uncertainty: None,
                })
            };
            Outside::new(&reference, members).probe(&sample.rows, &Silent)
        };
        probe([1.0, 1.0, 0.0]).unwrap();
        let Err(Error::Ensemble(error)) = probe([3.0, 1.0, 1.1]) else { panic!("c outweighs b") };
        let violation = error.downcast::<Violation>().unwrap();
        assert!(violation.member == Some(1) && violation.predictions[0] > violation.predictions[1]);
        assert!(violation.to_string().contains("b outranks c"), "{violation}");
    }
}

#[test]
fn bootstrap_weights_are_exponential_in_proportion_and_each_members_own() {
    let given = [1.0, 3.0].repeat(20_000);
    let [first, second] = [0, 1].map(|member| bootstrap_weights(&given, 7, member));
    let light = |power| first.iter().step_by(2).map(|weight: &f64| weight.powi(power)).sum::<f64>() / 20_000.0;
    assert!((light(1) - 0.5).abs() < 0.02 && (light(2) - 0.5).abs() < 0.04);
    assert!(first != second && first == bootstrap_weights(&given, 7, 0));
}
