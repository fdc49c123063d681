//! Each stated limit is accepted, and one more is refused.

use monobound::limits;

use crate::support::Scratch;
use crate::tables::{FIT, chance, csv};

fn names(count: usize) -> Vec<String> {
    (0..count).map(|at| format!("x{at}")).collect()
}

/// A table of increasing features, under a spec with these top-level keys.
fn wide(features: usize, keys: &str) -> Scratch {
    let table = csv(&format!("y,{}", names(features).join(",")), 60, |row| {
        (0..features)
            .fold((row % 2).to_string(), |line, at| format!("{line},{}", (2.0 * chance(row, at as u64)).floor()))
    });
    let features: String = names(features).iter().map(|name| format!("{name} = 'increasing'\n")).collect();
    Scratch::with_table(&table, &format!("{keys}\n[features]\n{features}"))
}

#[track_caller]
fn holds_at(limit: usize, stated: impl ToString, problem: impl Fn(usize) -> Scratch) {
    let scratch = problem(limit);
    scratch.run(FIT);
    scratch.write("few.csv", &scratch.read("t.csv").split_inclusive('\n').take(3).collect::<String>());
    scratch.run("predict m.json few.csv --witness --budget 2000");
    problem(limit + 1).refuses(FIT, &[&stated.to_string()]);
}

#[test]
fn features_are_limited() {
    holds_at(limits::FEATURES, limits::FEATURES, |count| wide(count, ""));
}

#[test]
fn lists_and_groves_are_limited() {
    for (key, limit) in [("strong", limits::LIST), ("weak", limits::LIST), ("groves", limits::GROVE)] {
        holds_at(limit, limit, |count| wide(count, &format!("{key} = [{:?}]", names(count))));
    }
    for (key, limit) in [("strong", limits::LIST), ("weak", limits::BRANCHING_WEAK_LIST)] {
        let star = |count: usize| Vec::from_iter(names(count).into_iter().skip(1).map(|name| ["x0".to_owned(), name]));
        holds_at(limit, limit, |count| wide(count, &format!("{key} = {:?}", star(count))));
    }
}

#[test]
fn grids_grades_codes_and_bins_are_limited() {
    let table = csv("x,y", 3000, |row| format!("{},{}", row % 1000, u8::from(chance(row, 0) < 0.3)));
    let check = |limit: usize, keys: &dyn Fn(usize) -> String| {
        holds_at(limit, limit, |count| {
            Scratch::with_table(&table, &format!("features.x = {{ shape = 'increasing', {} }}", keys(count)))
        });
    };
    let list = |count: usize| Vec::from_iter(0..count);
    check(limits::GRID, &|count| format!("grid = {count}"));
    check(limits::GRID, &|count| format!("grid = {:?}", list(count)));
    check(limits::GRID, &|count| format!("order = {:?}", list(count)));
    check(limits::SPECIAL_CODES, &|count| format!("special = {:?}", list(count)));
    check(limits::BINS, &|count| format!("bins = {{ method = 'woe', count = {count} }}"));
    check(limits::BINS - 1, &|count| format!("bins = {:?}", list(count)));
}

#[test]
fn the_size_of_a_model_is_limited() {
    let scratch = wide(40, "");
    let binned = format!("{{ shape = 'free', bins = {:?} }}", Vec::from_iter(1..limits::BINS));
    scratch.write("s.toml", &scratch.read("s.toml").replace("'increasing'", &binned));
    scratch.refuses(FIT, &[&format!("the limit is {}", limits::PARAMETERS)]);
}

#[test]
fn categories_are_limited() {
    holds_at(limits::CATEGORIES, limits::CATEGORIES, |count| {
        Scratch::with_table(&csv("c,y", count, |row| format!("c{row},{}", row % 2)), "features.c = 'categorical'")
    });
}

#[test]
fn members_and_the_budget_are_limited() {
    let scratch = wide(1, "");
    let fit = |members: usize| format!("fit t.csv --spec s.toml -o m.json --members {members}");
    scratch.run(&fit(limits::MEMBERS));
    scratch.refuses(&fit(limits::MEMBERS + 1), &[&limits::MEMBERS.to_string()]);
    scratch.run(&format!("predict m.json t.csv --budget {}", limits::BUDGET));
    scratch.refuses(&format!("predict m.json t.csv --budget {}", limits::BUDGET + 1), &[&limits::BUDGET.to_string()]);
}

#[test]
fn the_size_of_a_cell_is_limited() {
    holds_at(monobound_table::MAX_CELL_BYTES, "limit of 1 MiB", |bytes| {
        Scratch::with_table(&format!("c,y\na,0\n{},1\n", "b".repeat(bytes)), "features.c = 'categorical'")
    });
}
