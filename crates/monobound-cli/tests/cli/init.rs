use crate::support::{Scratch, assert_holds};
use crate::tables::{FIT, chance, csv};

fn loans() -> String {
    csv("id,late,note,note,y", 400, |row| {
        format!("{row},{},a,b,{}", row % 4, u8::from(4.0 * chance(row, 0) < (row % 4) as f64))
    })
}

#[test]
fn fit_takes_the_starter_spec_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("t.csv", &format!("Loans,in,the,first,quarter\n{},,,,\n,,,,\n", loans()));
    assert_holds(&scratch.run("init t.csv --target Y -o s.toml").err, &["Passed over \"note\"", "Wrote s.toml"]);
    assert_holds(
        &scratch.read("s.toml"),
        &["target = \"y\"", "# id = ", "Perhaps \"increasing\"", "\nlate = \"free\""],
    );
    assert_eq!(scratch.run("init t.csv --target y").out, scratch.read("s.toml"));
    assert_holds(&scratch.run(FIT).err, &["400 rows"]);
}

#[test]
fn an_existing_file_is_not_written_over() {
    let scratch = Scratch::with_table(&loans(), "");
    scratch.refuses("init t.csv --target y -o s.toml", &["s.toml already exists"]);
    scratch.refuses("init t.csv --target y -o t.csv", &["t.csv already exists"]);
    assert_eq!((scratch.read("s.toml"), scratch.read("t.csv")), ("target = 'y'\n".into(), loans()));
}

#[test]
fn a_table_that_no_spec_could_fit_is_refused() {
    for (table, parts) in [
        ("x,why\n1,0\n2,1\n", &["no column \"y\""][..]),
        ("x,y\n1,a\n2,b\n3,c\n", &["column \"y\"", "3 labels"]),
        ("x,y\n1,0\n2,\n3,1\n", &["line 3", "target is missing"]),
        ("x,y\n1,1\n2,1\n", &["one class"]),
        ("x,y\n1,0\n1,1\n", &["no column but the target", "1 in every row"]),
        ("x,y\n", &["no rows"]),
        ("firm,x,y\na,10,1.5\nb,5,2\nTotal,15,3.5\n", &["line 4", "totals"]),
    ] {
        Scratch::with_table(table, "").refuses("init t.csv --target y", parts);
    }
}

#[test]
#[ignore = "needs the public datasets, in the folder that MONOBOUND_DATA names"]
fn every_public_dataset_gets_a_spec_that_fits() {
    let folder = std::path::PathBuf::from(std::env::var_os("MONOBOUND_DATA").expect("MONOBOUND_DATA is set"));
    for (name, target, parts) in [
        ("gmsc", "SeriousDlqin2yrs", &["NumberOfTimes90DaysLate = { shape = \"free\", special = [96, 98] }"][..]),
        ("heloc", "RiskPerformance", &["positive = \"Bad\"", "special = [-9, -8, -7]"]),
        ("compas", "two_year_recid", &["# id = ", "\ncharge_id = \"categorical\""]),
        ("auto-mpg", "mpg", &["task = \"regression\"", "# \"car name\" = "]),
        ("happiness-utf16", "D", &["\nX6 = \"free\""]),
    ] {
        let scratch = Scratch::new();
        std::fs::copy(folder.join(format!("{name}.csv")), scratch.path("t.csv")).unwrap();
        scratch.run(&format!("init t.csv --target {target} -o s.toml"));
        assert_holds(&scratch.read("s.toml"), parts);
        scratch.run(FIT);
    }
}
