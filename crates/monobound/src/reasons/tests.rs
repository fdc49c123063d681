//! Reasons, against their definition.

use proptest::prelude::*;
use rand::RngExt;

use crate::data::{Batch, Series};
use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Ensemble};
use crate::review::{ExplainOptions, Explanation, explain};
use crate::shapley::{Memo, Shares};
use crate::spec::Adverse;
use crate::tests::frame::{Frame, event, normal};
use crate::tests::support::{Case, Table, forged, product, seeded};
use crate::{FitOptions, Model, PredictOptions, ScoreOptions, Scorer, Silent, Unread};

/// Shapley values of the central model's sum, over every coalition and every combination of the others' values.
fn brute_force(model: &Model, row: &[Value], others: &[Vec<(Value, f64)>]) -> Vec<f64> {
    let count = row.len();
    let worth = |coalition: usize| {
        let values = |at: usize| if coalition >> at & 1 == 1 { vec![(row[at], 1.0)] } else { others[at].clone() };
        let draws = product(&(0..count).map(values).collect::<Vec<_>>());
        let points = Rows { values: draws.iter().flatten().map(|(value, _)| *value).collect(), width: count };
        let mut sums = model.central_sums(0..model.terms().len(), &points);
        if model.trees().is_some() {
            let linked = |mean| model.spec().family().link(mean) / model.output().link_unit();
            sums = model.means(&points).unwrap().into_iter().map(linked).collect();
        }
        let chances = draws.iter().map(|draw| draw.iter().map(|(_, chance)| chance).product::<f64>());
        sums.iter().zip(chances).map(|(sum, chance)| chance * sum).sum::<f64>()
    };
    let worths: Vec<f64> = (0..1 << count).map(worth).collect();
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    let gain = |player: usize, before: usize| {
        let size = before.count_ones() as usize;
        (worths[before | 1 << player] - worths[before]) * factorial(size) * factorial(count - 1 - size)
            / factorial(count)
    };
    let value =
        |player| (0..worths.len()).filter(|before| before >> player & 1 == 0).map(|before| gain(player, before)).sum();
    (0..count).map(value).collect()
}

/// The largest gap between the rows' shares and their definition over the cohort's own slices.
fn worst_gap(model: &Model, batch: &Batch<'_>, threshold: Option<f64>) -> f64 {
    let (cohorts, rows) = (model.cohorts().unwrap(), model.encoder().read(batch).unwrap().encode());
    let cohort = threshold.map_or(cohorts.all(), |threshold| cohorts.just_passed(threshold, Adverse::High));
    let chances = |feature| cohort.values(feature).map(|(value, slices)| (value, slices as f64 / 32.0)).collect();
    let others: Vec<_> = (0..rows.width).map(chances).collect();
    let found = Shares::new(model, cohort).unwrap().of(&rows, &mut Memo::default());
    let wanted = rows.iter().flat_map(|row| brute_force(model, row, &others));
    let gaps = wanted.zip(found).map(|(wanted, found)| (wanted - f64::from(found.effect)).abs());
    gaps.max_by(f64::total_cmp).unwrap()
}

fn at(threshold: f64) -> PredictOptions {
    PredictOptions { thresholds: Some(threshold.into()), ..PredictOptions::default() }
}

fn codes(model: &Model, batch: &Batch<'_>, options: &PredictOptions) -> Vec<Vec<String>> {
    let (options, wanted) =
        (PredictOptions { no_bounds: true, ..options.clone() }, ScoreOptions { reasons: 4, ..Default::default() });
    let columns =
        Scorer::new(model, &options).unwrap().score(batch, Unread::new(), wanted, None, &Silent).unwrap().columns;
    let cell = |series: &Series, row: usize| match series {
        Series::Text { codes, labels } => labels.get(codes[row] as usize).cloned(),
        _ => panic!("a code is text"),
    };
    (0..batch.rows())
        .map(|row| columns[columns.len() - 4..].iter().filter_map(|(_, series)| cell(series, row)).collect())
        .collect()
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn shares_in_trees_are_shapley_values_and_a_list_joins_as_one(seed: u64, monotone in 1..4_usize) {
        let mut case = Case::with_trees(seed, monotone, 4);
        prop_assume!(case.model.trees().is_some());
        let (table, model) = (Table::of_rows(&[case.row(), case.row()]), &case.model);
        // With a list, each of its features and the rest are shared out differently, and its draws are a lattice.
        let has_list = model.spec().groups().iter().any(|group| group.features().len() > 1);
        let gap = worst_gap(model, &table.batch(), None);
        assert!(gap < if has_list { 0.25 } else { 1e-4 }, "{gap}\n{}", case.text);
    }

    #[test]
    fn shares_are_shapley_values_and_explain_gives_the_same_reasons(seed: u64, monotone in 1..4_usize) {
        let mut case = Case::new(seed, monotone, 3);
        let table = Table::of_rows(&(0..6).map(|_| case.row()).collect::<Vec<_>>());
        let (model, threshold) = (&case.model, case.model.training().target_mean);
        for threshold in [None, Some(threshold)] {
            assert!(worst_gap(model, &table.batch(), threshold) < 1e-4, "{}", case.text);
        }
        let side = if seed.is_multiple_of(2) { "high" } else { "low" };
        let model = &Model::from_json(&forged(&model.to_json(), |file| file["spec"]["adverse"] = side.into())).unwrap();
        let (reopened, asked) = (Model::from_json(&model.to_json()).unwrap(), ExplainOptions { predict: at(threshold), ..Default::default() });
        for (row, codes) in codes(&reopened, &table.batch(), &at(threshold)).into_iter().enumerate() {
            let told = explain(model, &table.batch(), row, &asked, &Silent).unwrap().reason_codes;
            assert_eq!(told.into_iter().map(|reason| reason.code).collect::<Vec<_>>(), codes);
        }
    }
}

/// Two counts, and a share of a credit line that a few wild rows make useless as a mean.
fn book(rows: usize, seed: u64) -> Frame {
    Frame::simulate(["late", "enquiries", "used", "y"], rows, seed, |random| {
        let [late, enquiries] = [3.0, 4.0].map(|most: f64| (most * random.random::<f64>().powi(3)).floor());
        let used: f64 = if random.random_bool(0.01) { 5000.0 } else { random.random() };
        let log_odds = -3.5 + late + 0.4 * enquiries + 3.0 * used.min(1.0) - 0.5 * late * used.min(1.0);
        [late, enquiries, used, event(random, log_odds)]
    })
}

const BOOK: &str = "target = 'y'\ngroves = [['late', 'used']]\n[features]\n";

#[test]
fn effects_are_those_against_the_very_rows_that_just_passed() {
    let (frame, threshold) = (book(3000, 0), 0.4);
    let model = frame.fit(&format!("{BOOK}late = 'increasing'\nenquiries = 'increasing'\nused = 'free'"));
    let (rows, means) = (model.encoder().read(&frame.batch()).unwrap().encode(), frame.means(&model));
    let [least, most] = model.cohorts().unwrap().just_passed(threshold, Adverse::High).predictions;
    assert!(0.25 < least && most < threshold, "{least} to {most}");
    let passers: Vec<&[Value]> =
        rows.iter().zip(&means).filter(|(_, mean)| (least..=most).contains(*mean)).map(|(row, _)| row).collect();
    let chances = |feature: usize| {
        let mut chances = indexmap::IndexMap::new();
        passers.iter().for_each(|row| *chances.entry(row[feature]).or_insert(0.0) += 1.0 / passers.len() as f64);
        chances.into_iter().collect()
    };
    let others: Vec<_> = (0..3).map(chances).collect();

    let (all, asked) = (
        codes(&model, &frame.batch(), &at(threshold)),
        ExplainOptions { predict: at(threshold), ..Default::default() },
    );
    for row in (0..rows.len()).filter(|&row| means[row] >= threshold).take(10) {
        let (wanted, told) = (
            brute_force(&model, rows.row(row), &others),
            explain(&model, &frame.batch(), row, &asked, &Silent).unwrap(),
        );
        assert!(!told.reason_codes.is_empty());
        for reason in &told.reason_codes {
            assert!(
                (reason.effect - wanted[told.values.get_index_of(reason.feature).unwrap()]).abs() < 0.05,
                "{reason}"
            );
        }
    }
    for (row, codes) in rows.iter().zip(&all) {
        let has = |code: &str| codes.iter().any(|other| other == code);
        assert!(!(row[0].height() == 0.0 && has("late") || row[1].height() == 0.0 && has("enquiries")));
        assert!(has("used") || !(0.95..1.0).contains(&row[2].height()));
    }
}

#[test]
fn features_with_one_code_give_one_reason_with_their_joint_effect() {
    let fit = |keys: [&str; 2]| {
        let [late, enquiries] = keys.map(|keys| format!("{{ shape = 'increasing'{keys} }}"));
        book(1500, 1).fit(&format!("{BOOK}late = {late}\nenquiries = {enquiries}\nused = 'free'"))
    };
    let (apart, joint) = (fit(["", ""]), fit([", code = 'H'", ", code = 'H', text = 'History'"]));
    let (row, asked) = (Frame::of_rows(["late", "enquiries", "used"], &[[2.0, 3.0, 0.0]]), ExplainOptions::default());
    let [each, both] =
        [&apart, &joint].map(|model| explain(model, &row.batch(), 0, &asked, &Silent).unwrap().reason_codes);
    assert_eq!((each.len(), both.len(), both[0].code.as_str(), both[0].text), (2, 1, "H", "History"));
    assert!((both[0].effect - each[0].effect - each[1].effect).abs() < 1e-6);
}

#[test]
fn a_lattice_stands_for_a_list_of_continuous_features() {
    let frame = Frame::simulate(["a", "b", "c", "y"], 1500, 0, |random| {
        let [a, b, c] = [(); 3].map(|()| normal(random).exp());
        [a, b, c, event(random, (3.0 * a + 2.0 * b + c).ln() * 2.0 - 5.0)]
    });
    let model = frame.fit(
        "target = 'y'\nstrong = [['a', 'b', 'c']]\nfeatures = { a = 'increasing', b = 'increasing', c = 'increasing' }",
    );
    let gap = worst_gap(&model, &frame.batch().slice(0..3), Some(0.4));
    assert!(gap < 0.05, "{gap}");
}

fn explained<'a>(model: &'a Model, rows: &'a Frame, row: usize, threshold: f64) -> Explanation<'a> {
    let asked = ExplainOptions { predict: at(threshold), ..Default::default() };
    explain(model, &rows.batch(), row, &asked, &Silent).unwrap()
}

#[test]
fn noise_is_seldom_cited_and_no_principal_reason_is_left_out() {
    let (mut declines, mut noisy) = (0, 0);
    for seed in 0..4 {
        let frame = Frame::simulate(["late", "used", "idle", "area", "y"], 4000, seed, |random| {
            let [late, area] = [4, 20].map(|count| f64::from(random.random_range(0..count)));
            let [used, idle] = [normal(random), normal(random)];
            [late, used, idle, area, event(random, 0.8 * late + used - 3.0)]
        });
        let spec =
            "target = 'y'\n[features]\nlate = 'increasing'\nused = 'increasing'\nidle = 'free'\narea = 'categorical'";
        let model = Model::fit(&spec.parse().unwrap(), &frame.batch(), &FitOptions::default(), &Silent).unwrap();
        let (rows, means) = (model.encoder().read(&frame.batch()).unwrap().encode(), frame.means(&model));
        let cohort = model.cohorts().unwrap().just_passed(0.4, Adverse::High);
        let shares = Shares::new(&model, cohort).unwrap().of(&rows, &mut Memo::default());
        let cited = codes(&model, &frame.batch(), &at(0.4));
        for ((codes, shares), _) in cited.iter().zip(shares.chunks(4)).zip(means).filter(|(_, mean)| *mean >= 0.45) {
            let largest = shares.iter().map(|share| share.effect).fold(0.0, f32::max);
            for (feature, share) in model.spec().features().iter().zip(shares) {
                assert!(share.effect < largest / 2.0 || codes.contains(&feature.name), "{codes:?} for {shares:?}");
            }
            declines += 1;
            noisy += usize::from(codes.iter().any(|code| code == "idle" || code == "area"));
        }
    }
    assert!(declines > 1000 && 10 * noisy <= declines, "{noisy} of {declines}");
}

#[test]
fn the_spread_is_that_of_the_members_own_effects() {
    let frame = book(1500, 2);
    let model =
        frame.fit("target = 'y'\ninteractions = 'none'\nfeatures = { late = 'increasing', enquiries = 'categorical' }");
    let (cohort, rows) = (model.cohorts().unwrap().all(), model.encoder().read(&frame.batch()).unwrap().encode());
    for (row, feature) in rows.iter().take(40).zip([0, 1].into_iter().cycle()) {
        let mut points = Rows::one(row);
        cohort.slices(feature).for_each(|value| points.push(row)[feature] = value);
        let sums = model.member_sums(0..model.terms().len(), &points);
        let effects: [f32; 16] =
            std::array::from_fn(|at| sums[0].0[at] - sums[1..].iter().map(|sum| sum.0[at]).sum::<f32>() / 32.0);
        let mean = effects.iter().sum::<f32>() / 16.0;
        let wanted = (effects.iter().map(|effect| (effect - mean).powi(2)).sum::<f32>() / 15.0).sqrt();
        let found = super::Spread::new(&model, cohort, &cohort.typical_row(), feature).at(row);
        assert!(wanted > 1e-3 && (found - wanted).abs() < 1e-4, "{found} for {wanted}");
    }
}

#[test]
fn reasons_name_what_hurt_when_the_event_is_the_good_outcome() {
    let frame = Frame::simulate(["used", "years", "repaid"], 3000, 0, |random| {
        let [used, years] = [normal(random), normal(random)];
        [used, years, event(random, 1.5 - used + years)]
    });
    let fit = |key: &str| {
        frame.fit(&format!("target = 'repaid'\n{key}\nfeatures = {{ used = 'decreasing', years = 'increasing' }}"))
    };
    let rows = Frame::of_rows(["used", "years"], &[[2.5, 1.0], [-1.0, -2.5]]);

    let model = fit("adverse = 'low'");
    assert_eq!(codes(&model, &rows.batch(), &at(0.7)), [["used"], ["years"]]);
    let told = explained(&model, &rows, 0, 0.7);
    assert!(told.reasons_against.unwrap()[0] >= 0.7 && told.reason_codes[0].effect < -1.0);
    assert!(
        told.to_string().contains("A low prediction is taken as adverse") && told.to_string().contains("lowers it")
    );
    // Of two thresholds, a row is measured against the furthest that it fails.
    let reasons = super::Reasons::new(&model, Some(crate::Thresholds::Two(0.6, 0.9))).unwrap();
    let [declined, middling, approved] = [0.3, 0.7, 0.95].map(|mean| reasons.cohort(mean).predictions[0]);
    assert!((0.6..0.75).contains(&declined) && middling >= 0.9 && approved == middling);

    let model = fit("");
    let wanted = ScoreOptions { reasons: 1, ..Default::default() };
    let refusal = Scorer::new(&model, &at(0.7)).unwrap().score(&rows.batch(), Unread::new(), wanted, None, &Silent);
    assert!(refusal.unwrap_err().to_string().contains("declare adverse"));
    let told = explained(&model, &rows, 0, 0.7);
    assert!(told.reason_codes.is_empty() && told.to_string().contains("declare adverse"));
}

#[test]
fn a_reason_is_worded_by_its_side_or_label_and_a_category_is_told_with_its_share() {
    let frame = Frame::simulate(["years", "term", "y"], 4000, 0, |random| {
        let (years, is_long) = (random.random_range(0.0..10.0), random.random_bool(0.5));
        let term = if is_long { 60.0 } else { 36.0 };
        [years, term, event(random, (years - 5.0_f64).powi(2) / 10.0 + f64::from(is_long) - 2.5)]
    });
    let spec = |years: &str| {
        format!(
            "target = 'y'\n[features]\nyears = {{ shape = 'free', text = {{ {years} }} }}\n\
             term = {{ shape = 'categorical', text = {{ '60.0' = 'Long term' }} }}"
        )
    };
    let model = Model::from_json(&frame.fit(&spec("low = 'New job', high = 'Near retirement'")).to_json()).unwrap();
    let rows = Frame::of_rows(["years", "term"], &[[0.1, 36.0], [9.9, 36.0], [5.0, 60.0]]);
    let chief = [0, 1, 2].map(|row| explained(&model, &rows, row, 0.2).reason_codes.remove(0));
    assert_eq!(chief.each_ref().map(|reason| reason.text), ["New job", "Near retirement", "Long term"]);

    let [least, most] = explained(&model, &rows, 2, 0.2).reasons_against.unwrap();
    let Series::Numbers(terms) = &frame.0[1].1 else { panic!("terms are numbers") };
    let passers = terms.iter().zip(frame.means(&model)).filter(|(_, mean)| (least..=most).contains(mean));
    let share = passers.clone().filter(|(term, _)| **term == 60.0).count() as f64 / passers.count() as f64;
    assert!(
        (chief[2].share.unwrap() - share).abs() < 0.03 && chief[2].to_string().contains("of those rows"),
        "{}",
        chief[2]
    );
    assert!(spec("lower = 'x'").parse::<crate::Spec>().unwrap_err().to_string().contains("write low, high"));
}

#[test]
fn a_long_tail_does_not_turn_the_chief_reasons_shapley_value_round() {
    let model = book(3000, 0).fit(&format!("{BOOK}late = 'increasing'\nenquiries = 'increasing'\nused = 'increasing'"));
    let rows = Frame::of_rows(["late", "enquiries", "used"], &[[0.0, 0.0, 0.95]]);
    let told = explained(&model, &rows, 0, 0.2);
    assert!(told.reason_codes[0].feature == "used" && told.shapley.features[2].mean > 0.05, "{told}");
}
