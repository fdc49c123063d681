//! Specs that are refused, each with its reason.

use super::support::Table;
use crate::Spec;
use crate::ensemble::Ensemble;
use crate::spec::{Adverse, Relation};

fn refusal(top: &str, a: &str, b: &str) -> String {
    let text = format!("target = 'y'\n{top}\n[features]\na = {{ {a} }}\nb = {{ {b} }}\nc = 'increasing'\n");
    text.parse::<Spec>().expect_err(&text).to_string()
}

const UP: &str = "shape = 'increasing'";

#[test]
fn lists_that_contradict_themselves_are_refused() {
    let cases = [
        ("strong = [['a', 'b'], ['b', 'c'], ['c', 'a']]", UP, "cycle"),
        ("weak = [['a', 'b', 'a']]", UP, "cycle"),
        ("strong = [['a', 'b']]", "shape = 'decreasing'", "both must be increasing or both decreasing"),
        ("weak = [['a', 'b']]", "shape = 'free'", "both must be increasing or both decreasing"),
        ("strong = [['a', 'b']]\nweak = [['b', 'c']]", UP, "both a strong and a weak list"),
        ("strong = [['a', 'd']]", UP, "\"d\", which is not under [features]"),
        ("strong = [['a']]", UP, "from 2 to"),
    ];
    for (top, b, reason) in cases {
        let message = refusal(top, UP, b);
        assert!(message.contains(reason), "{top}: {message}");
    }
}

#[test]
fn the_features_of_a_list_must_share_their_keys() {
    for keys in ["special = [9]", "cap = 4", "bins = [1]", "grid = 5", "order = ['x', 'y']", "within = [0, inf]"] {
        let (key, with_keys) = (keys.split(' ').next().unwrap(), format!("{UP}, {keys}"));
        assert!(refusal("weak = [['a', 'b']]", &with_keys, UP).contains(&format!("the same `{key}`")));
        if ["bins", "order", "within"].contains(&key) {
            assert!(refusal("strong = [['a', 'b']]", &with_keys, &with_keys).contains("of a strong list"));
        }
    }
}

#[test]
fn keys_that_make_no_sense_are_refused() {
    let cases = [
        ("shape = 'rising'", "expected one of `free`, `increasing`"),
        ("shape = 'increasing', cpa = 4", "unknown field `cpa`"),
        ("shape = 'categorical', cap = 4", "does not apply to a categorical feature"),
        ("shape = 'free', grid = 4", "does not apply to a free feature"),
        ("shape = 'free', bins = [2, 1]", "ascending"),
        ("shape = 'free', cap = nan", "finite"),
        ("shape = 'increasing', special = [9], grid = [1, 9]", "a special code"),
        ("shape = 'increasing', within = [0, 5], grid = [1, 9]", "outside `within`"),
        ("shape = 'increasing', within = [0, 5], bins = [0, 5]", "straddles"),
        ("shape = 'increasing', within = [5, 0]", "from low to high"),
    ];
    for (a, reason) in cases {
        let message = refusal("", a, UP);
        assert!(message.contains(reason), "{a}: {message}");
    }
}

#[test]
fn lists_that_share_a_feature_form_one_group_with_transitive_importance() {
    let text = "target = 'y'\nstrong = [['a', 'b'], ['b', 'd']]\n\
                features = { a = 'decreasing', b = 'decreasing', c = 'increasing', d = 'decreasing' }";
    let spec: Spec = text.parse().unwrap();
    let groups: Vec<_> = spec.groups().iter().map(|group| (group.features(), group.relation())).collect();
    assert_eq!(groups, [(&[0, 1, 3][..], Relation::Strong), (&[2], Relation::Alone)]);
    assert_eq!(spec.groups()[0].pairs().collect::<Vec<_>>(), [(0, 1), (0, 3), (1, 3)]);
}

#[test]
fn the_adverse_side_is_assumed_only_for_a_regression_or_a_rare_event() {
    let side = |keys: &str, events: usize| {
        let rows: Vec<_> = (0..100).map(|row| vec![f64::from(row % 7)]).collect();
        let table = Table::of_rows(&rows).with("y", (0..100).map(|row| f64::from(row < events)));
        table.fit(&format!("target = 'y'\n{keys}\nfeatures = {{ x0 = 'free' }}")).adverse()
    };
    for (keys, events) in [("", 20), ("task = 'regression'", 80), ("base_rate = 0.1", 80), ("adverse = 'high'", 80)] {
        assert_eq!(side(keys, events).unwrap(), Adverse::High, "{keys}");
    }
    assert_eq!(side("adverse = 'low'", 20).unwrap(), Adverse::Low);
    for (keys, events) in [("", 80), ("", 50), ("base_rate = 0.9", 20)] {
        assert!(side(keys, events).unwrap_err().to_string().contains("declare adverse"), "{keys}");
    }
}
