//! `within`, `order`, `groves` and `bins`.

use rand::RngExt;

use crate::data::Series;
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::predict::ColumnOptions;
use crate::search::{Method, SearchOptions};
use crate::tests::frame::{Frame, event, normal};
use crate::{Model, PredictOptions, Silent};

fn regression(features: &str) -> String {
    format!("target = 'y'\ntask = 'regression'\n{features}")
}

fn curve(model: &Model, x: impl IntoIterator<Item = f64>) -> Vec<f64> {
    Frame::default().numbers("x", x).means(model)
}

fn never_falls(means: &[f64]) -> bool {
    means.windows(2).all(|pair| pair[1] >= pair[0] - 1e-5)
}

#[test]
fn within_binds_inside_its_range_and_nowhere_else() {
    for (shape, sign) in [("increasing", 1.0), ("decreasing", -1.0)] {
        let frame = Frame::simulate(["x", "y"], 4000, 0, |random| {
            let x = random.random_range(0.0..10.0);
            [x, -sign * x + normal(random)]
        });
        let model = frame.fit(&regression(&format!("features.x = {{ shape = '{shape}', within = [3.3, 6.1] }}")));
        let signed = |x: Vec<f64>| curve(&model, x).iter().map(|mean| sign * mean).collect::<Vec<_>>();
        assert!(never_falls(&signed((330..=610).map(|x| f64::from(x) / 100.0).collect())));
        let outside = signed(vec![0.5, 2.5, 7.5, 9.5]);
        assert!(outside[0] - outside[1] > 1.5 && outside[2] - outside[3] > 1.5, "{outside:?}");
    }
}

#[test]
fn no_search_moves_a_value_into_or_out_of_within() {
    // z = 99 is outside the training range, so every row needs a witness, and the best has x as large as it may be.
    let frame = Frame::simulate(["x", "z", "y"], 3000, 1, |random| {
        let (x, z) = (f64::from(random.random_range(0..10)), f64::from(random.random_range(0..3)));
        [x, z, x + z + normal(random) * if x == 5.0 { 0.1 } else { 0.2 }]
    });
    let model =
        frame.fit(&regression("features = { x = { shape = 'increasing', within = [3, 6] }, z = 'increasing' }"));
    assert_eq!(model.encoder().profiles()[0].grid, [3.0, 4.0, 5.0, 6.0]);
    let rows = Frame::of_rows(["x", "z"], &[[1.0, 99.0], [4.5, 99.0], [8.0, 99.0], [50.0, 1.0]]);
    for &method in Method::ALL {
        let options = PredictOptions { search: SearchOptions { method, ..Default::default() }, ..Default::default() };
        let predictions = model.predict(&rows.batch(), &options, &Silent).unwrap();
        let x = |row: usize| Some(predictions.row(row).search(Side::Lower)?.witness.as_ref()?.values[0].height());
        assert_eq!([x(0), x(1), x(2), x(3)], [Some(1.0), Some(4.5), Some(8.0), None], "{method}");
        assert!(predictions.row(3).is_exact(Side::Lower));
    }
}

#[test]
fn grades_follow_their_declared_order_and_witnesses_name_them() {
    // The data put "fair" above "good", and hold no "superb".
    let levels = [("poor", 0.0), ("fair", 2.0), ("good", 1.0), ("fine", 4.0)];
    let rows = || (0..2000).map(|row| (levels[row % 4].0, levels[row % 4].1 + (row % 7) as f64 / 10.0));
    let frame = Frame::default().texts("g", rows().map(|row| row.0)).numbers("y", rows().map(|row| row.1));
    let model = frame
        .fit(&regression("features.g = { shape = 'increasing', order = ['poor', 'fair', 'good', 'fine', 'superb'] }"));
    let grades = Frame::default().texts("g", ["poor", " FAIR", "Good", "fine", "superb"]);
    let means = grades.means(&model);
    assert!(never_falls(&means) && means[3] - means[0] > 3.5, "{means:?}");

    let predictions = model.predict(&grades.batch(), &PredictOptions::default(), &Silent).unwrap();
    let columns = predictions.columns(ColumnOptions { witness: true, stats: false });
    let Some((_, Series::Text { codes, labels })) = columns.iter().find(|(name, _)| name == "lower:g") else {
        panic!("a grade's witness is text")
    };
    assert_eq!(labels[codes[4] as usize], "fine");
    let unknown = Frame::default().texts("g", ["poor", "awful"]);
    let refusal = model.predict(&unknown.batch(), &PredictOptions::default(), &Silent).err().unwrap().to_string();
    assert!(refusal.contains("row 2") && refusal.contains("\"awful\" is not in the feature's `order`"), "{refusal}");
}

#[test]
fn labels_match_however_their_accents_and_spaces_are_stored() {
    let cities = (0..400).map(|row| ["São Paulo", "Gießen", "Rome"][row % 3]);
    let frame = Frame::default().texts("c", cities).numbers("y", (0..400).map(|row| f64::from(row % 3)));
    let model = frame.fit(&regression("features.c = 'categorical'"));
    let means = |cells: [&str; 3]| Frame::default().texts("c", cells).means(&model);
    assert_eq!(means(["Sa\u{303}o\u{a0}Paulo", "GIESSEN", "são  paulo"]), means(["São Paulo", "Gießen", "São Paulo"]));
}

#[test]
fn a_grove_learns_an_interaction_and_keeps_its_constraints() {
    // The truth rises in x where z is high, and falls where z is very low.
    let frame = Frame::simulate(["x", "z", "y"], 4000, 2, |random| {
        let (x, z) = (random.random_range(0.0..1.0), random.random_range(-0.2..1.0));
        [x, z, 4.0 * x * z + 0.1 * normal(random)]
    });
    let rise = |model: &Model, z: f64| {
        let means =
            Frame::of_rows(["x", "z"], &Vec::from_iter((-5..=105).map(|x| [f64::from(x) / 100.0, z]))).means(model);
        assert!(never_falls(&means), "at z = {z}");
        (means[95] - means[15]) / 0.8
    };
    let features = "features = { x = 'increasing', z = 'free' }";
    let [additive, grove] = ["interactions = 'none'", "groves = [['x', 'z']]"]
        .map(|key| frame.fit(&regression(&format!("{key}\n{features}"))));
    assert!((rise(&additive, 0.9) - rise(&additive, 0.2)).abs() < 1e-4);
    assert!((rise(&grove, 0.9) - 3.6).abs() < 0.3 && (rise(&grove, 0.2) - 0.8).abs() < 0.3);
    assert!(rise(&grove, -0.19) < 0.2 && rise(&grove, -7.0) < 0.2);
}

#[test]
fn each_method_of_binning_cuts_where_it_says() {
    // x is a square, so equal widths and equal counts differ; the risk jumps at 16 and at 49.
    let frame = Frame::simulate(["x", "y"], 20_000, 3, |random| {
        let x = f64::from(random.random_range(0..=100)).powi(2) / 100.0;
        [x, event(random, 1.5 * (f64::from(x >= 16.0) + f64::from(x >= 49.0)) - 2.0)]
    });
    for (method, count, expected) in
        [("width", 4, &[25.0, 50.0, 75.0][..]), ("quantile", 4, &[6.25, 25.0, 56.25]), ("woe", 3, &[16.0, 49.0])]
    {
        let bins = format!("bins = {{ method = '{method}', count = {count} }}");
        let model = frame.fit(&format!("target = 'y'\nfeatures.x = {{ shape = 'increasing', {bins} }}"));
        let edges = &model.encoder().profiles()[0].edges;
        assert_eq!(edges.len(), expected.len(), "{method}: {edges:?}");
        assert!(
            edges.iter().zip(expected).all(|(edge, expected)| (edge - expected).abs() < 1.6),
            "{method}: {edges:?}"
        );
        let around = curve(&model, [0.0, edges[0].next_down(), edges[0], edges[1].next_down()]);
        assert!(around[0] == around[1] && around[1] < around[2] && around[2] == around[3], "{method}: {around:?}");
    }
}

#[test]
fn found_bins_never_straddle_an_end_of_within() {
    let frame = Frame::simulate(["x", "y"], 3000, 4, |random| {
        let x = f64::from(random.random_range(0..100));
        [x, x + normal(random)]
    });
    for method in ["width", "quantile", "woe"] {
        let keys = format!("shape = 'decreasing', within = [13, 61], bins = {{ method = '{method}', count = 5 }}");
        let means = curve(&frame.fit(&regression(&format!("features.x = {{ {keys} }}"))), [12.0, 13.0, 61.0, 62.0]);
        assert!(means[0] < means[1] && means[1] >= means[2] && means[2] < means[3], "{method}: {means:?}");
    }
}

#[test]
fn rounding_in_the_sums_of_a_strong_list_is_not_learned_as_a_step() {
    // 0.1 + 0.2 is just above 0.3 + 0, and here has the higher outcome.
    let rows = [[0.0, 0.0, 0.0], [0.3, 0.0, 0.0], [0.1, 0.2, 1.0], [0.3, 0.2, 1.0]].repeat(200);
    let frame = Frame::of_rows(["a", "b", "y"], &rows);
    let means = frame
        .means(&frame.fit(&regression("strong = [['a', 'b']]\nfeatures = { a = 'increasing', b = 'increasing' }")));
    assert!(means[2] <= means[1] + 1e-6, "{:?}", &means[..4]);
}

#[test]
fn a_strong_list_gives_the_same_bounds_in_any_unit() {
    let lower = |unit: f64| {
        let frame = Frame::simulate(["a", "b", "y"], 2000, 5, |random| {
            let [a, b] = [(); 2].map(|()| f64::from(random.random_range(0..4)));
            [unit * a, unit * b, 2.0 * a + b + 0.1 * normal(random)]
        });
        let model = frame.fit(&regression("strong = [['a', 'b']]\nfeatures = { a = 'increasing', b = 'increasing' }"));
        let row = Frame::of_rows(["a", "b"], &[[4.0 * unit, 0.0]]);
        model.predict(&row.batch(), &PredictOptions::default(), &Silent).unwrap().row(0).bound(Side::Lower).unwrap()
    };
    for unit in [1e-12, 0.1, 1e12] {
        assert!((lower(unit) - 7.0).abs() < 0.1, "{unit}: {}", lower(unit));
    }
}
