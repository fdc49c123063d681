//! `predict --reasons` and `--on-error refer`.

use crate::support::{Scratch, assert_holds, column};

const SPEC: &str = r#"
target = "y"
[features]
late = { shape = "increasing", code = 14, text = "Late payments" }
grade = { shape = "increasing", order = ["A", "B"] }
"#;

fn fitted() -> Scratch {
    let row = |at: usize| {
        format!("{},{},{}\n", at % 4, ["A", "B"][at / 4 % 2], u8::from(at / 8 % 10 <= at % 4 + 2 * (at / 4 % 2)))
    };
    let scratch = Scratch::new();
    scratch.write("spec.toml", SPEC);
    scratch.write("train.csv", &format!("late,grade,y\n{}", (0..1600).map(row).collect::<String>()));
    scratch.run("fit train.csv --spec spec.toml --members 8 -o model.json");
    scratch
}

#[test]
fn reasons_are_the_specs_codes_and_explain_words_them() {
    let scratch = fitted();
    scratch.write("rows.csv", "late,grade\n3,A\n0,B\n0,A\n");
    let printed = scratch.run("predict model.json rows.csv --threshold 0.25 --reasons 3");
    assert_holds(&printed.err, &["take a high prediction as adverse"]);
    let scored = printed.out;
    assert_eq!(column(&scored, "reason_1"), ["14", "grade", ""]);
    assert_eq!([column(&scored, "reason_2"), column(&scored, "reason_3")], [[""; 3]; 2]);
    let told = scratch.run("explain model.json rows.csv --row 1 --threshold 0.25").out;
    assert_holds(&told, &["nearest under the threshold", "14: late is 3", "“Late payments”"]);
}

#[test]
fn a_bad_row_is_referred_with_its_cause_and_changes_no_other() {
    let scratch = fitted();
    scratch.write("good.csv", "id,late,grade\n2,3,B\n5,0,A\n");
    scratch.write("bad.csv", "id,late,grade\n1,often,A\n2,3,B\n3,1,Z\n4,1e200,A\n5,0,A\n6,1,A,7\n");
    let options = "--threshold 0.25 --keep id --witness --stats --reasons 1";
    scratch.refuses(&format!("predict model.json bad.csv {options}"), &["often"]);
    let good = scratch.run(&format!("predict model.json good.csv {options}")).out;
    let printed = scratch.run(&format!("predict model.json bad.csv {options} --on-error refer"));
    let lines: Vec<&str> = printed.out.lines().collect();
    assert_eq!([lines[0], lines[2], lines[5]][..], good.lines().collect::<Vec<_>>());
    for (id, cause) in [(1, "often"), (3, "grade: "), (4, "late: "), (6, "the row: ")] {
        assert_holds(lines[id], &[&format!("{id},,,false,,,false,false,refer,"), "cannot be read (", cause]);
    }
    assert_holds(&printed.err, &["6 rows", "4 (66.7%) referred", "4 (66.7%) could not be read"]);

    scratch.write("none.csv", "late,grade\n1,Z\n");
    assert_holds(&scratch.run("predict model.json none.csv --on-error refer --reasons 1").out, &["cannot be read"]);
    scratch.write("narrow.csv", "late\n1\n");
    scratch.refuses("predict model.json narrow.csv --on-error refer", &["grade"]);
}

#[test]
fn a_model_of_format_1_keeps_its_explanations_and_says_why_it_has_no_reasons() {
    let scratch = Scratch::new();
    scratch.write("model.json", include_str!("../fixtures/format-1/model.json"));
    scratch.write("rows.csv", include_str!("../fixtures/format-1/rows.csv"));
    assert_holds(&scratch.run("explain model.json rows.csv --row 2").out, &["Shapley values", "  - R1"]);
    scratch.refuses("predict model.json rows.csv --reasons 2", &["fit the model again"]);
}
