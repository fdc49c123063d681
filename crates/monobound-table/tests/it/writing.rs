use std::fs;

use monobound::data::Series;
use monobound_table::Writer;

use crate::support::*;

fn written(columns: &[(&str, &Series)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    write_file(&path, columns);
    fs::read_to_string(path).unwrap()
}

#[test]
fn values_are_spelled_plainly() {
    let numbers = Series::Numbers(vec![3.0, 0.1 + 0.2, f64::NAN, -5e12]);
    let (counts, flags) = (Series::Counts(vec![0, 1, 2, 3]), Series::Flags(vec![true, false, true, false]));
    let text = written(&[("x", &numbers), ("n", &counts), ("ok", &flags)]);
    assert_eq!(text, "x,n,ok\n3,0,true\n0.30000000000000004,1,false\n,2,true\n-5000000000000,3,false\n");
    assert_eq!(written(&[("x", &Series::Numbers(vec![f64::NAN]))]), "x\n\"\"\n");
}

#[test]
fn text_cannot_become_a_formula() {
    let cells = texts(&["=1+1", "+49", "-a", "@x", " =1", "a;=1", "'=1", "-5.5", "it's"]);
    assert_eq!(written(&[("=h", &cells)]), "'=h\n'=1+1\n'+49\n'-a\n'@x\n\"' =1\"\n\"a;=1\"\n''=1\n-5.5\nit's\n");
}

#[test]
fn a_table_of_no_rows_keeps_its_header() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["t.csv", "t.tsv", "t.parquet"] {
        let path = folder.path().join(name);
        write_file(&path, &[("x", &Series::Numbers(vec![])), ("y", &texts(&[""; 0]))]);
        assert_eq!(read_file(&path, &["#x", "y"]), Ok(vec![]));
    }
}

#[test]
fn an_old_file_survives_a_failure_and_nothing_else_is_left() {
    let x = Series::Numbers(vec![1.0]);
    for name in ["t.csv", "t.parquet"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, "old").unwrap();
        let mut writer = Writer::create(Some(&path)).unwrap();
        writer.write(&[("x", &x)]).unwrap();
        // What is in the folder now is what a killed process would leave.
        assert!(cfg!(windows) || fs::read_dir(folder.path()).unwrap().count() == 1);
        assert_refused(writer.write(&[("x", &x), ("x", &x)]), &["column \"x\"", "twice"]);
        assert_refused(writer.write(&[("y", &x)]), &["differ"]);
        assert_refused(writer.finish(), &["incomplete"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}

#[test]
fn a_bad_destination_is_refused_before_any_work() {
    assert_refused(Writer::create(Some("t.xlsx".as_ref())).map(drop), &[".parquet"]);
    assert_refused(Writer::create(Some("absent/t.csv".as_ref())).map(drop), &["cannot write absent/t.csv"]);
    assert_refused(Writer::create(Some("src".as_ref())).map(drop), &["cannot write src"]);
}

#[cfg(target_os = "linux")]
mod destinations {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::{Path, PathBuf};

    use super::*;

    fn write_one(path: &Path) {
        write_file(path, &[("x", &Series::Counts(vec![1]))]);
    }

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let (usual, path) = (folder.path().join("usual"), folder.path().join("t.csv"));
        fs::write(&usual, "").unwrap();
        write_one(&path);
        assert_eq!(mode(&path), mode(&usual));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o604)).unwrap();
        write_one(&path);
        assert_eq!((mode(&path), fs::read_dir(folder.path()).unwrap().count()), (0o604, 2));
    }

    #[test]
    fn a_link_is_written_through_even_before_its_target_exists() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link.csv");
        symlink("target.csv", &link).unwrap();
        for _ in 0..2 {
            write_one(&link);
            assert!(link.is_symlink());
            assert_eq!(fs::read_to_string(folder.path().join("target.csv")).unwrap(), "x\n1\n");
        }
    }

    #[test]
    fn an_open_file_is_added_to_as_standard_output_would_be() {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(log.path(), "before\n").unwrap();
        write_one(&PathBuf::from(format!("/dev/fd/{}", log.as_raw_fd())));
        assert_eq!(fs::read_to_string(log.path()).unwrap(), "before\nx\n1\n");
    }

    #[test]
    fn a_full_disk_and_a_closed_pipe_are_told_apart() {
        let x = Series::Counts(vec![1]);
        let full = Writer::create(Some("/dev/full".as_ref())).unwrap().write(&[("x", &x)]).unwrap_err();
        assert!(!full.is_closed_pipe() && full.to_string().contains("No space left"), "{full}");

        let (reader, pipe) = std::io::pipe().unwrap();
        let mut writer = Writer::create(Some(format!("/dev/fd/{}", pipe.as_raw_fd()).as_ref())).unwrap();
        drop(reader);
        assert!(writer.write(&[("x", &x)]).unwrap_err().is_closed_pipe());
    }
}
