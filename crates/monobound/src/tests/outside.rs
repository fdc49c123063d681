//! What outside learners are given, and what is asked of outside models.

use crate::data::{Batch, Column, Series};
use crate::encode::{Encoder, Rows, Sample};
use crate::ensemble::Ensemble;
use crate::order::{Pairs, Side, reaches};
use crate::outside::{Answers, Inputs, Outside, Reference, Violation};
use crate::review::{ExplainOptions, check_rules, explain};
use crate::{Error, Silent, Spec};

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

/// Two members that are given one feature, and predict the same probability but for a gap.
fn two_members(mean_and_gap: fn(f64) -> [f64; 2]) -> impl Fn(&Encoder, &Rows) -> crate::Result<Answers> + Copy {
    move |_: &Encoder, points: &Rows| {
        let member = |sign: f64| {
            points.iter().map(|point| mean_and_gap(point[0].height())).map(move |[mean, gap]| mean + sign * gap / 2.0)
        };
        Ok(Answers { predictions: member(-1.0).chain(member(1.0)).collect(), uncertainty: None })
    }
}

const ONE_FEATURE: &str = "target = 'y'\nfeatures = { a = 'increasing' }";

#[test]
fn a_probability_keeps_its_decimals_when_the_reference_has_no_target() {
    let batch = Batch::new([("a", Column::Numbers(&[0.0, 1.0, 2.0]))]).unwrap();
    let members = two_members(|a| [0.125 + a / 4.0, 0.0]);
    let (reference, _) = Reference::without_target(&ONE_FEATURE.parse().unwrap(), &batch, members).unwrap();
    let ensemble = Outside::new(&reference, members);
    let opening = explain(&ensemble, &batch, 1, &ExplainOptions::default(), &Silent).unwrap().opening();
    assert!(opening.starts_with("The prediction is 0.375 "), "{opening}");
}

#[test]
fn a_bound_that_passes_its_rows_mean_is_refused_by_predict_and_by_explain() {
    let batch = Batch::new([("a", Column::Numbers(&[0.0, 1.0, 2.0]))]).unwrap();
    let members = two_members(|a| if a == 2.0 { [0.2, 0.2] } else { [0.5, 0.0] });
    let (reference, _) = Reference::without_target(&ONE_FEATURE.parse().unwrap(), &batch, members).unwrap();
    let ensemble = Outside::new(&reference, members);
    let predicted = ensemble.predict(&batch, &Default::default(), &Silent).map(drop);
    for result in [predicted, explain(&ensemble, &batch, 2, &Default::default(), &Silent).map(drop)] {
        let Err(Error::Ensemble(error)) = result else { panic!("0.5 is no lower bound of 0.2") };
        let violation = error.downcast::<Violation>().unwrap();
        assert!(violation.predictions[0] == 0.5 && matches!(&violation.rows[0], Series::Numbers(a) if a[1] == 2.0));
    }
}

#[test]
fn no_trial_of_a_rule_moves_an_amount_onto_a_special_code() {
    let spec = "target = 'y'\ntask = 'regression'\nspecial = [-1]\nstrong = [['a', 'b']]\n\
                features = { a = 'decreasing', b = 'decreasing' }";
    let counts = Column::Numbers(&[0.0, 1.0, 2.0, 3.0]);
    let batch = Batch::new([("a", counts), ("b", counts), ("y", counts)]).unwrap();
    let (reference, _) = Reference::new(&spec.parse().unwrap(), &batch).unwrap();
    let members = |encoder: &Encoder, points: &Rows| {
        let [Series::Numbers(a), Series::Numbers(b)] = &encoder.columns(points)[..] else { panic!("two numbers") };
        let member = a.iter().zip(b).map(|(a, &b)| if b == -1.0 { 100.0 } else { -2.0 * a - b });
        Ok(Answers { predictions: member.clone().chain(member).collect(), uncertainty: None })
    };
    let ensemble = Outside::new(&reference, members);
    let checks = check_rules(&ensemble, &ensemble.encoder().read(&batch).unwrap()).unwrap();
    assert!(checks.len() == 3 && checks.iter().all(|check| check.trials > 500 && check.violations == 0), "{checks:?}");
}
