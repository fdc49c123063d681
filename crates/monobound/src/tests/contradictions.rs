use rand::RngExt;

use crate::Silent;
use crate::tests::frame::{Frame, event, normal};
use crate::train::Contradiction;

/// x and z are strongly correlated, and both declared increasing.
fn found(seed: u64, x_keys: &str, log_odds: impl Fn(f64, f64) -> f64) -> Vec<Contradiction> {
    let frame = Frame::simulate(["x", "z", "y"], 8000, seed, |random| {
        let x = normal(random);
        let z = 0.8 * x + 0.6 * normal(random);
        [x, z, event(random, log_odds(x, z))]
    });
    let spec = format!("target = 'y'\nfeatures = {{ x = {{ shape = 'increasing'{x_keys} }}, z = 'free' }}");
    frame.fit(&spec).contradictions(&frame.batch(), &Silent).unwrap()
}

#[test]
fn a_direction_is_judged_given_the_other_features() {
    // Taken alone, x seems to raise the risk in the first case and to lower it in the second.
    let wrong = found(0, "", |x, z| -0.6 * x + 1.5 * z);
    let [Contradiction { feature, between, change, .. }] = &wrong[..] else { panic!("{wrong:?}") };
    let [from, to] = between.each_ref().map(|value| value.parse::<f64>().unwrap());
    assert!(feature == "x" && (change / (to - from) + 0.6).abs() < 0.2, "{wrong:?}");
    assert_eq!(found(0, "", |x, z| 0.3 * x - 1.5 * z), []);
}

#[test]
fn a_reversed_direction_shows_in_a_few_hundred_rows() {
    for seed in 0..5 {
        let frame = Frame::simulate(["x", "y"], 400, seed, |random| {
            let x = normal(random);
            [x, event(random, 0.7 * x)]
        });
        let model = frame.fit("target = 'y'\nfeatures.x = 'decreasing'");
        assert!(model.contradictions(&frame.batch(), &Silent).unwrap()[0].change > 0.0);
    }
}

#[test]
fn a_feature_with_no_effect_or_a_sharp_step_raises_no_alarm() {
    for seed in 0..10 {
        assert_eq!(found(seed, "", |_, z| z * z - 1.0), []);
        assert_eq!(found(seed, "", |x, z| 4.0 * f64::from(x > 0.3) - z - 2.0), []);
    }
}

#[test]
fn only_the_declared_part_of_the_range_is_judged() {
    let valley = |x: f64, _| 1.2 * x.abs() - 1.0;
    assert!(found(1, "", valley)[0].between[0].parse::<f64>().unwrap() < -0.5);
    assert_eq!(found(1, ", within = [0, inf]", valley), []);
}

#[test]
fn uneven_noise_and_weights_raise_no_alarm() {
    for seed in 0..10 {
        let frame = Frame::simulate(["x", "w", "y"], 3000, seed, |random| {
            let x = f64::from(random.random_range(0..30));
            [x, (1.5 * normal(random)).exp(), normal(random) * if x > 26.0 { 30.0 } else { 1.0 }]
        });
        let model = frame.fit("target = 'y'\ntask = 'regression'\nweight = 'w'\nfeatures.x = 'increasing'");
        assert_eq!(model.contradictions(&frame.batch(), &Silent).unwrap(), []);
    }
}

#[test]
fn the_warning_speaks_in_the_users_terms() {
    let frame = Frame::default()
        .texts("grade", (0..900).map(|row| ["A", "B"][row % 2]))
        .numbers("loss", (0..900).map(|row| f64::from(50 * (row % 2) + row % 9)));
    let model = frame
        .fit("target = 'loss'\ntask = 'regression'\nfeatures.grade = { shape = 'decreasing', order = ['A', 'B'] }");
    let warning = model.contradictions(&frame.batch(), &Silent).unwrap()[0].to_string();
    assert!(
        warning.contains(r#"from "A" to "B", all else equal, the expected loss rises by about 50 (z"#),
        "{warning}"
    );
}

/// x and z are independent.
fn found_under(spec: &str, seed: u64, log_odds: impl Fn(f64, f64) -> f64) -> Vec<Contradiction> {
    let frame = Frame::simulate(["x", "z", "y"], 8000, seed, |random| {
        let (x, z) = (normal(random), normal(random));
        [x, z, event(random, log_odds(x, z))]
    });
    frame.fit(&format!("target = 'y'\n{spec}")).contradictions(&frame.batch(), &Silent).unwrap()
}

#[test]
fn a_pairs_rise_in_some_rows_does_not_hide_a_fall_in_the_others() {
    let spec = "features = { x = 'increasing', z = 'free' }";
    for seed in 0..3 {
        let wrong = found_under(spec, seed, |x, z| x * if z > 0.0 { 1.2 } else { -0.8 });
        assert!(wrong[0].to_string().contains(r#""x" being increasing in some rows"#), "{wrong:?}");
        assert_eq!(found_under(spec, seed, |x, z| x * if z > 0.0 { 1.2 } else { 0.0 }), []);
    }
}

#[test]
fn a_true_direction_raises_no_alarm_where_pairs_cannot_fit_the_truth() {
    for (seed, correlation, has_v) in
        [(0, 0.0, true), (1, 0.8, true), (2, -0.8, true), (3, 0.8, false), (4, 0.8, false)]
    {
        let frame = Frame::simulate(["x", "z", "v", "y"], 10_000, seed, |random| {
            let (x, v) = (normal(random), normal(random));
            let z = correlation * x + f64::sqrt(1.0 - correlation * correlation) * normal(random);
            [x, z, v, 3.0 * f64::from(x > 0.3 && z > 0.0 && (v > 0.0 || !has_v)) + 0.3 * normal(random)]
        });
        let model =
            frame.fit("target = 'y'\ntask = 'regression'\nfeatures = { x = 'increasing', z = 'free', v = 'free' }");
        assert_eq!(model.contradictions(&frame.batch(), &Silent).unwrap(), []);
    }
}

#[test]
fn a_reversed_list_is_named_and_a_true_or_tied_one_is_not() {
    for (list, shape, sign) in [("strong", "increasing", 1.0), ("weak", "decreasing", -1.0)] {
        let spec = format!("{list} = [['x', 'z']]\nfeatures = {{ x = '{shape}', z = '{shape}' }}");
        let wrong = found_under(&spec, 0, |x, z| sign * (0.1 * x + z));
        let [Contradiction { between, change, .. }] = &wrong[..] else { panic!("{wrong:?}") };
        let [from, to] = between.each_ref().map(|value| value.parse::<f64>().unwrap());
        assert!((change / (to - from) + 0.9 * sign).abs() < 0.25, "{wrong:?}");
        assert!(wrong[0].to_string().contains(r#""x" outranking "z""#), "{wrong:?}");
        for seed in 0..3 {
            assert_eq!(found_under(&spec, seed, |x, z| sign * (x + 0.1 * z)), []);
            assert_eq!(found_under(&spec, seed, |x, z| sign * (x + z)), []);
        }
    }
}
