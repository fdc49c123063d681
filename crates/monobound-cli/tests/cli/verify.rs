use crate::support::{Scratch, assert_holds, column};

const VERIFY: &str = "verify model.json applicants.csv changed.csv --threshold 0.3";

/// The demo's applicants, scored with witnesses; and the first of them that a lower bound decides, from 1.
fn scored() -> (Scratch, String, usize) {
    let scratch = Scratch::with_demo();
    let scored = scratch.run("predict model.json applicants.csv --threshold 0.3 --witness --keep age").out;
    let kinds = column(&scored, "confident").into_iter().zip(column(&scored, "decision"));
    let row = 1 + kinds.into_iter().position(|kind| kind == ("false", "above")).unwrap();
    (scratch, scored, row)
}

fn with_cells(csv: &str, row: usize, cells: &[(&str, &str)]) -> String {
    let mut lines: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    for (name, value) in cells {
        let position = lines[0].iter().position(|header| header == name).unwrap();
        assert_ne!(lines[row][position], *value);
        lines[row][position] = value;
    }
    lines.iter().map(|line| line.join(",") + "\n").collect()
}

#[test]
fn what_predict_wrote_passes_and_the_message_says_what_was_not_checked() {
    let scratch = Scratch::with_demo();
    let settings = [
        ("a.csv", "", ""),
        ("b.parquet", " --threshold 0.3", " --keep age,purpose --stats"),
        (
            "c.tsv",
            " --threshold 0.4 --measure logit-variance --epsilon 0.03",
            " --decide-only --budget 20 --pairs weak",
        ),
    ];
    for (file, shared, own) in settings {
        scratch.run(&format!("predict model.json applicants.csv --witness -o {file}{shared}{own}"));
        let printed = scratch.run(&format!("verify model.json applicants.csv {file}{shared}")).out;
        assert_holds(&printed, &["Verified 5,000 rows", "Not checked", "tightest"]);
    }
}

#[test]
fn a_changed_bound_witness_decision_or_identifier_fails_that_row_alone() {
    let (scratch, scored, row) = scored();
    let confident = 1 + column(&scored, "confident").iter().position(|cell| *cell == "true").unwrap();
    let changes = [
        (row, "lower", "0.99", "the lower bound is 0.99, but its witness scores"),
        (row, "lower", "", "filled in, but its bound is empty"),
        (row, "lower:utilisation", "1.299", "not below the row in the declared order"),
        (row, "lower:utilisation", "", "not below the row in the declared order"),
        (row, "lower:utilisation", "-1", "not confident (outside the training range"),
        (row, "decision", "below", "the decision is \"below\""),
        (row, "decision", "refer", "the decision is \"refer\""),
        (row, "confident", "true", "confident is"),
        (row, "reason", "none", "the reason is"),
        (row, "age", "200", "age is \"200\""),
        (confident, "upper", "0.999", "this confident row's own is"),
        (confident, "lower:income", "1", "a confident row has none"),
        (confident, "lower_exact", "false", "lower_exact is not true"),
    ];
    for (row, name, value, problem) in changes {
        scratch.write("changed.csv", &with_cells(&scored, row, &[(name, value)]));
        assert_holds(
            &scratch.expect(1, VERIFY, "").out,
            &[&format!("row {row}: "), problem, "FAILED: 1 of 5,000 rows"],
        );
    }
}

#[test]
fn an_unsure_row_is_not_its_own_witness() {
    let (scratch, scored, row) = scored();
    let data = scratch.read("applicants.csv");
    let names = ["late_90", "late_30", "utilisation", "income"]
        .map(|name| (format!("lower:{name}"), column(&data, name)[row - 1]));
    let mut cells: Vec<_> = names.iter().map(|(name, own)| (name.as_str(), *own)).collect();
    cells.retain(|(name, own)| column(&scored, name)[row - 1] != *own);
    scratch.write("changed.csv", &with_cells(&scored, row, &cells));
    assert_holds(&scratch.expect(1, VERIFY, "").out, &["the lower witness is not confident"]);
}

#[test]
fn a_changed_dropped_or_added_row_fails() {
    let (scratch, scored, row) = scored();
    let (data, last) = (scratch.read("applicants.csv"), format!("{}\n", scored.lines().last().unwrap()));
    scratch.write("changed.csv", scored.strip_suffix(&last).unwrap());
    assert_holds(&scratch.expect(1, VERIFY, "").out, &["the data has 5,000 rows, but the scored table has 4,999"]);
    scratch.write("changed.csv", &format!("{scored}{last}"));
    assert_holds(&scratch.expect(1, VERIFY, "").out, &["the scored table has 5,001"]);
    scratch.write("changed.csv", &scored);
    scratch.write("applicants.csv", &with_cells(&data, row, &[("late_90", "9")]));
    assert_holds(&scratch.expect(1, VERIFY, "").out, &[&format!("row {row}: the mean is")]);
}

#[test]
fn rows_keep_their_numbers_in_files_of_many_chunks() {
    let (scratch, scored, row) = scored();
    let repeated =
        |csv: &str| csv.split_once('\n').map(|(header, rows)| format!("{header}\n{}", rows.repeat(40))).unwrap();
    scratch.write("applicants.csv", &repeated(&scratch.read("applicants.csv")));
    scratch
        .write("changed.csv", &with_cells(&repeated(&scored), 195_000 + row, &[("decision", "below"), ("age", "200")]));
    let found: serde_json::Value =
        serde_json::from_str(&scratch.expect(1, &format!("{VERIFY} --json"), "").out).unwrap();
    assert_eq!((&found["rows"], &found["failures"][0]["row"]), (&200_000.into(), &(195_000 + row).into()));
    assert_eq!(
        [&found["failures"], &found["failures"][0]["problems"]].map(|list| list.as_array().unwrap().len()),
        [1, 2]
    );
}

#[test]
fn absent_witnesses_or_an_absent_threshold_are_bad_usage() {
    let scratch = Scratch::with_demo();
    scratch.run("predict model.json applicants.csv -o bare.csv");
    scratch
        .refuses("verify model.json applicants.csv bare.csv", &["bare.csv", "lower:late_90", "with their witnesses"]);
    scratch.run("predict model.json applicants.csv --witness --threshold 0.3 -o decided.csv");
    scratch.refuses("verify model.json applicants.csv decided.csv", &["give the threshold"]);
    scratch.run("predict model.json applicants.csv --witness -o undecided.csv");
    scratch.refuses("verify model.json applicants.csv undecided.csv --threshold 0.3", &["no \"decision\" column"]);
}

#[test]
fn a_reason_passes_whatever_letters_the_features_name_has() {
    let scratch = Scratch::with_demo();
    for file in ["loans.csv", "applicants.csv"] {
        scratch.write(file, &scratch.read(file).replace("income", "Größe  in m²"));
    }
    scratch.write("spec.toml", &scratch.read("spec.toml").replace("income =", "'Größe  in m²' ="));
    scratch.write("applicants.csv", &with_cells(&scratch.read("applicants.csv"), 1, &[("Größe  in m²", "1")]));
    scratch.run("fit loans.csv --spec spec.toml -o model.json --members 16");
    scratch.run("predict model.json applicants.csv --witness -o scored.csv");
    assert_holds(&scratch.read("scored.csv"), &["outside the training range: Größe  in m²"]);
    assert_holds(&scratch.run("verify model.json applicants.csv scored.csv").out, &["Verified 5,000 rows"]);
}

#[test]
fn a_kept_column_is_checked_though_its_name_is_like_a_results() {
    let scratch = Scratch::with_demo();
    let data = scratch.read("applicants.csv");
    for name in ["Reason", "Decision"] {
        scratch.write("applicants.csv", &data.replace('\n', ",car\n").replacen(",car\n", &format!(",{name}\n"), 1));
        let scored = scratch.run(&format!("predict model.json applicants.csv --witness --keep {name}")).out;
        scratch.write("scored.csv", &scored);
        scratch.run("verify model.json applicants.csv scored.csv");
        scratch.write("scored.csv", &with_cells(&scored, 3, &[(name, "boat")]));
        let printed = scratch.expect(1, "verify model.json applicants.csv scored.csv", "").out;
        assert_holds(&printed, &[&format!("row 3: {name} is \"boat\""), "FAILED: 1 of"]);
    }
}

#[test]
fn an_added_column_that_could_pass_for_a_result_is_refused() {
    let (scratch, scored, _) = scored();
    scratch.write("changed.csv", &scored.replace('\n', ",above\n").replacen(",above\n", ",Decision\n", 1));
    scratch.refuses(VERIFY, &["Decision", "could each pass for"]);
}

#[test]
fn a_changed_reason_code_fails() {
    let (scratch, _, row) = scored();
    let scored = scratch.run("predict model.json applicants.csv --threshold 0.3 --witness --reasons 7").out;
    scratch.write("changed.csv", &scored);
    scratch.run(VERIFY);
    for (name, code) in [("reason_1", "purpose"), ("reason_1", ""), ("reason_7", "age")] {
        scratch.write("changed.csv", &with_cells(&scored, row, &[(name, code)]));
        assert_holds(&scratch.expect(1, VERIFY, "").out, &[&format!("row {row}: {name} is {code:?}"), "FAILED: 1 of"]);
    }
}

#[test]
fn a_row_that_cannot_be_read_must_be_referred_and_the_others_are_still_checked() {
    let (scratch, whole, _) = scored();
    let (data, bad) = (scratch.read("applicants.csv"), [(1, "abc"), (2, "1e200"), (4097, "1,2"), (5000, "abc")]);
    let broken = bad.iter().fold(data.clone(), |data, &(row, cell)| with_cells(&data, row, &[("income", cell)]));
    scratch.write("applicants.csv", &broken);
    let predict = "predict model.json applicants.csv --threshold 0.3 --witness --keep age --reasons 2 --on-error refer";
    scratch.run(&format!("{predict} -o scored.parquet"));
    scratch.run(&VERIFY.replace("changed.csv", "scored.parquet"));
    let scored = scratch.run(predict).out;
    scratch.write("changed.csv", &scored);
    assert_holds(&scratch.run(VERIFY).out, &["Verified 5,000 rows", "5,000 decisions", "cannot be read: 4 rows"]);

    for (row, name, value) in
        [(1, "decision", "below"), (2, "mean", "0.1"), (4097, "confident", "true"), (4098, "mean", "1")]
    {
        scratch.write("changed.csv", &with_cells(&scored, row, &[(name, value)]));
        assert_holds(&scratch.expect(1, VERIFY, "").out, &[&format!("row {row}: "), name, "FAILED: 1 of"]);
    }
    // A row may neither be scored though it cannot be read, nor be called unreadable though it can.
    scratch.write("changed.csv", &whole);
    assert_holds(&scratch.expect(1, VERIFY, "").out, &["row 1: mean is", "abc", "FAILED: 4 of"]);
    scratch.write("changed.csv", &scored);
    scratch.write("applicants.csv", &data);
    assert_holds(&scratch.expect(1, VERIFY, "").out, &["row 1: the mean is empty"]);
}
