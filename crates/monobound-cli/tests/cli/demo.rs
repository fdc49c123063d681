use crate::support::{Scratch, assert_holds, column};

#[test]
fn the_demo_needs_no_files_and_walks_through_a_witness() {
    let scratch = Scratch::new();
    assert_holds(&scratch.run("demo").out, &["decided by a bound", "witness", "The true risk"]);
    assert_eq!(std::fs::read_dir(scratch.path(".")).unwrap().count(), 0);
}

#[test]
fn the_commands_that_the_demo_prints_reproduce_it() {
    let scratch = Scratch::new();
    let page = scratch.run("demo --out demo").out;
    let (model, report) = (scratch.read("demo/model.json"), scratch.read("demo/report.html"));
    let commands = page.lines().filter_map(|line| line.trim().strip_prefix("monobound "));
    let summaries: Vec<_> = commands.map(|command| scratch.run(command).err).collect();
    assert_eq!(scratch.read("demo/model.json"), model);
    assert!(scratch.read("demo/report.html") == report && report.contains("Worked cases"));
    assert_holds(&page, &[summaries[2].lines().next().unwrap()]);
    assert!(column(&scratch.read("scored.csv"), "decision").contains(&"refer"));
    assert_holds(&page, &["It would be approved if"]);
    assert!(column(&scratch.read("plans.csv"), "status").contains(&"found"));
}

#[test]
fn the_demo_does_not_write_over_a_users_files() {
    let scratch = Scratch::with_demo();
    scratch.run("demo --out .");
    scratch.write("loans.csv", "mine");
    scratch.refuses("demo --out .", &["would be lost"]);
    assert_eq!(scratch.read("loans.csv"), "mine");
}
