//! Odd tables, and runs that cannot finish.

use std::process::Command;

use crate::support::{Scratch, assert_holds, column};
use crate::tables::{FIT, chance, csv};

const SPEC: &str = "features = { x = 'increasing', z = 'free' }";

fn table(z: impl Fn(usize) -> String) -> String {
    csv("x,z,y", 600, |row| format!("{},{},{}", row % 5, z(row), u8::from(5.0 * chance(row, 0) < (row % 5) as f64)))
}

#[test]
fn a_constant_empty_or_copied_column_leaves_the_fit_as_good() {
    let columns: [&dyn Fn(usize) -> String; 3] = [&|_| "7".into(), &|_| String::new(), &|row| (row % 5).to_string()];
    for (z, shape) in columns.iter().flat_map(|z| ["free", "increasing", "categorical"].map(|shape| (z, shape))) {
        let scratch = Scratch::with_table(&table(z), &SPEC.replace("free", shape));
        scratch.run(FIT);
        let means = scratch.means(&table(z));
        assert!((0..5).all(|x| (means[x] - x as f64 / 5.0).abs() < 0.1), "{shape}: {:?}", &means[..5]);
        let unseen = scratch.expect(0, "predict m.json -", "x,z\n2,-1\n").out;
        assert_eq!(column(&unseen, "confident"), ["false"]);
    }
}

#[test]
fn two_rows_fit_and_are_referred_but_one_is_refused() {
    for task in ["classification", "regression"] {
        let spec = format!("task = '{task}'\n{SPEC}");
        Scratch::with_table("x,z,y\n1,2,1\n", &spec).refuses(FIT, &["t.csv", "column \"y\""]);
        let scratch = Scratch::with_table("x,z,y\n1,2,0\n3,4,1\n", &spec);
        scratch.run(FIT);
        assert_eq!(
            column(&scratch.run("predict m.json t.csv --threshold 0.5").out, "decision"),
            ["refer"; 2],
            "{task}"
        );
        assert_eq!(column(&scratch.run("predict m.json t.csv --rule paper").out, "confident"), ["false"; 2], "{task}");
    }
}

#[test]
fn units_and_the_scale_of_the_weights_do_not_matter() {
    let means = |unit: f64| {
        let rows = csv("x,z,w,y", 600, |row| {
            let (x, z) = ((row % 5) as f64, (row % 7) as f64);
            format!(
                "{:e},{:e},{:e},{:e}",
                unit * x,
                -unit * z,
                unit * (1 + row % 2) as f64,
                unit * (x + z + chance(row, 0))
            )
        });
        let scratch = Scratch::with_table(&rows, &format!("task = 'regression'\nweight = 'w'\n{SPEC}"));
        scratch.run(FIT);
        Vec::from_iter(scratch.means(&rows).iter().map(|mean| mean / unit))
    };
    let plain = means(1.0);
    for unit in [1e-90, 1e90] {
        assert!(means(unit).iter().zip(&plain).all(|(scaled, plain)| (scaled - plain).abs() < 0.05), "{unit}");
    }
}

#[test]
fn one_row_with_all_the_weight_is_refused() {
    let weights = table(|row| if row == 4 { "1e100" } else { "1e-100" }.into());
    let scratch = Scratch::with_table(&weights, "weight = 'z'\nfeatures.x = 'increasing'");
    scratch.refuses(FIT, &["look for extreme weights"]);
}

#[test]
fn a_bad_table_is_refused_at_its_line_and_older_outputs_survive() {
    let scratch = Scratch::with_table(&table(|row| row.to_string()), SPEC);
    scratch.run(FIT);
    scratch.write("out.csv", "older");
    let (good, model, files) = (scratch.read("t.csv"), scratch.read("m.json"), scratch.file_names());
    for (table, parts) in [
        (format!("{good}1,inf,0\n"), ["line 602", "infinite"]),
        (format!("{good}1,-1e101,0\n"), ["line 602", "too large"]),
        (format!("{good}1,\"2,0\n1,2,0\n"), ["line 602", "quote"]),
        (good.replace('\n', ",0\n").replacen(",0", ",z", 1), ["column \"z\"", "appears twice"]),
    ] {
        scratch.write("t.csv", &table);
        scratch.refuses(FIT, &parts);
        scratch.refuses("predict m.json t.csv -o out.csv", &parts);
    }
    assert_eq!((scratch.read("m.json"), scratch.read("out.csv"), scratch.file_names()), (model, "older".into(), files));
}

#[test]
fn empty_rows_at_the_end_are_spacing_in_a_fit_and_rows_in_a_pipe() {
    let rows = table(|row| row.to_string()) + ",,\n,,\n";
    let scratch = Scratch::with_table(&rows, SPEC);
    assert_holds(&scratch.run(FIT).err, &["to 600 rows"]);
    assert_eq!(scratch.means(&rows).len(), 602);
    let scored = scratch.run("predict m.json t.csv --no-bounds");
    assert_eq!(scored.out.lines().count(), 601);
    assert_holds(&scored.err, &["warning: t.csv ends with 2 empty rows, which were skipped"]);
}

#[test]
fn a_spec_reads_the_same_however_it_was_saved() {
    let scratch = Scratch::with_table(&table(|row| row.to_string()), SPEC);
    scratch.run(FIT);
    let (model, marked) = (scratch.read("m.json"), format!("\u{feff}{}", scratch.read("s.toml").replace('\n', "\r\n")));
    for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        std::fs::write(scratch.path("s.toml"), bytes).unwrap();
        scratch.run(FIT);
        assert_eq!(scratch.read("m.json"), model);
    }
}

#[test]
fn any_damage_to_a_table_gives_a_result_or_a_message() {
    let good = table(|row| format!("{:.2}", chance(row, 1)))[..400].rsplit_once('\n').unwrap().0.to_owned();
    let scratch = Scratch::with_table(&good, SPEC);
    scratch.run(FIT);
    let pieces: [&[u8]; 12] = [b",", b"\n", b"\"", b";", b"\0", b"\xff", b"e99", b"-", b"\r", b"%", b"NA", b""];
    for case in 0..150 {
        let (mut bytes, pick) =
            (good.clone().into_bytes(), |purpose, among| (chance(case, purpose) * among as f64) as usize);
        for edit in [0, 10] {
            let at = pick(edit, bytes.len() - 2);
            bytes.splice(at..at + pick(edit + 1, 3), pieces[pick(edit + 2, pieces.len())].iter().copied());
        }
        std::fs::write(scratch.path("t.csv"), bytes).unwrap();
        let arguments =
            ["init t.csv --target y", "fit t.csv --spec s.toml -o n.json", "predict m.json t.csv --witness"];
        let mut command = Command::new(env!("CARGO_BIN_EXE_monobound"));
        let done = command.current_dir(scratch.path(".")).args(arguments[case % 3].split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&done.stderr);
        let first = said.lines().find(|line| !line.starts_with("warning: t.csv")).unwrap_or_default();
        assert!(
            done.status.success() || done.status.code() == Some(2) && first.starts_with("error: t.csv"),
            "{case}: {said}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_older_outputs_survive() {
    let scratch = Scratch::with_table(&table(|row| row.to_string()), SPEC);
    scratch.run(FIT);
    for name in ["out.csv", "out.parquet", "out.json"] {
        scratch.write(name, "older");
        let files = scratch.file_names();
        let arguments = if name == "out.json" { "fit t.csv --spec s.toml" } else { "predict m.json t.csv" };
        scratch.refuses(&format!("{arguments} -o /dev/full"), &["cannot write /dev/full", "No space left"]);
        // A limit on the size of files fails a write part of the way through, as a full disk does.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments} -o {name}");
        let mut shell = Command::new("sh");
        let done = shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_monobound")])
            .current_dir(scratch.path("."))
            .output()
            .unwrap();
        assert_holds(&String::from_utf8_lossy(&done.stderr), &[&format!("cannot write {name}")]);
        assert_eq!((done.status.code(), scratch.read(name), scratch.file_names()), (Some(2), "older".into(), files));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_leaves_the_older_output_and_nothing_else() {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;

    let scratch = Scratch::with_table(&table(|row| row.to_string()), SPEC);
    scratch.run(FIT);
    scratch.write("out", "older");
    let files = scratch.file_names();
    for arguments in ["predict m.json - --no-bounds -o out", "fit - --spec s.toml -o out"] {
        // A background job inherits deafness to Ctrl-C, which `env` undoes.
        let mut command = Command::new("env");
        command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_monobound")]).args(arguments.split(' '));
        let mut child = command.current_dir(scratch.path(".")).stdin(std::process::Stdio::piped()).spawn().unwrap();
        // The pipe is small and stays open, so by the end of this the command is well into its work, and cannot finish.
        let mut input = child.stdin.take().unwrap();
        input.write_all(format!("x,z,y\n{}", "1,2,0\n".repeat(500_000)).as_bytes()).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(2));
        assert_eq!((scratch.read("out"), scratch.file_names()), ("older".into(), files.clone()));
    }
}

#[test]
fn a_guessed_code_page_is_named() {
    let scratch = Scratch::with_table("x,y\n1,0\n2,1\n3,0\n4,1\n", "features = { x = 'increasing' }");
    assert!(!scratch.run(FIT).err.contains("--encoding"));
    std::fs::write(scratch.path("t.csv"), b"x,note\n1,\xa3500\n").unwrap();
    let guessed = scratch.run("predict m.json t.csv --keep note");
    assert_holds(&guessed.err, &["warning: t.csv is not UTF-8, and was read as windows-125", "--encoding"]);
    let named = scratch.run("predict m.json t.csv --keep note --encoding windows-1252");
    assert!(named.out.contains("£500") && !named.err.contains("--encoding"));
}
