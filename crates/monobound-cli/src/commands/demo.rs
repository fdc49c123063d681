//! `monobound demo`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use monobound::order::Side;
use monobound::recourse::Planner;
use monobound::search::Ensemble;
use monobound::simulate::LoanBook;
use monobound::{Decision, FitOptions, Model, PredictOptions, Predictions, Silent, Summary};
use monobound_report::{Report, ReportOptions};
use monobound_table::Writer;

use crate::files::Output;
use crate::progress::Bar;

const LOANS: usize = 20_000;
const APPLICANTS: usize = 5_000;
const THRESHOLD: f64 = 0.3;
const FILES: [&str; 5] = ["loans.csv", "applicants.csv", "spec.toml", "model.json", "report.html"];

#[derive(Args)]
pub struct Demo {
    /// A folder in which to leave the data, the spec, the model and a report
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let mut page = io::stdout().lock();
        let (loans, applicants) = (LoanBook::simulate(LOANS, 1), LoanBook::simulate(APPLICANTS, 2));
        let model = Model::fit(
            &LoanBook::spec(),
            &loans.batch(),
            &FitOptions::default(),
            &Bar::new("Fitting").between(0.0, 1.0),
        )?;
        let mut options = PredictOptions::default();
        options.thresholds = Some(THRESHOLD.into());
        let predictions = model.predict(&applicants.batch(), &options, &Bar::new("Scoring").between(0.0, 1.0))?;
        let mut summary = Summary::default();
        summary.add(&predictions);
        // The files come first, so that they are there even if nobody reads the page to its end.
        self.out.iter().try_for_each(|folder| leave_files(folder, &loans, &applicants, &model))?;

        writeln!(page, "1. A lender has {LOANS} past loans (simulated, so the true risk is known), and knows this:\n")?;
        LoanBook::SPEC.lines().try_for_each(|line| writeln!(page, "{}", format!("   {line}").trim_end()))?;
        writeln!(
            page,
            "\n2. {} models are fitted, each certain to obey those rules. Each new applicant gets",
            model.members()
        )?;
        writeln!(page, "   an interval for their risk, and a risk of {THRESHOLD} or more is to be declined.\n")?;
        summary.to_string().lines().try_for_each(|line| writeln!(page, "   {line}"))?;
        walk_through(&mut page, &model, &predictions, &applicants.truth)?;
        tell_a_plan(&mut page, &Planner::new(&model, &options)?, &predictions)?;
        match &self.out {
            Some(folder) => {
                let [loans, applicants, spec, model, report] =
                    FILES.map(|name| folder.join(name).display().to_string());
                writeln!(page, "\nFor the whole picture, open {report} in a browser. To do the same yourself:\n")?;
                writeln!(page, "   monobound fit {loans} --spec {spec} -o {model}")?;
                writeln!(
                    page,
                    "   monobound report {model} {applicants} --threshold {THRESHOLD} --reference {loans} -o {report}"
                )?;
                writeln!(
                    page,
                    "   monobound predict {model} {applicants} --threshold {THRESHOLD} --witness -o scored.csv"
                )?;
                writeln!(page, "   monobound recourse {model} {applicants} --threshold {THRESHOLD} -o plans.csv")?;
            }
            None => {
                writeln!(page, "\nTo keep the data, the spec, the model and a report, run: monobound demo --out DIR")?
            }
        }
        Ok(())
    }
}

/// Tells of the riskiest applicant whom only a witness can settle.
fn walk_through(page: &mut impl Write, model: &Model, predictions: &Predictions<'_>, truth: &[f64]) -> Result<()> {
    let unsure = predictions.iter().enumerate().filter(|(_, row)| !row.is_confident());
    let (index, row) = unsure
        .filter(|(_, row)| row.decision(THRESHOLD) == Decision::Above)
        .max_by(|a, b| a.1.score.mean.total_cmp(&b.1.score.mean))
        .context("no unsure applicant was decided by a bound")?;
    let found = row.search(Side::Lower).and_then(|search| search.witness.as_ref());
    let ((witness, bound), doubt) = found.zip(row.bound(Side::Lower)).zip(row.doubt).context("it has no witness")?;
    let (encoder, applicant) = (model.encoder(), predictions.source().encode_row(index));

    writeln!(page, "\n3. Applicant {} is unusual ({}),", index + 1, encoder.describe(doubt))?;
    writeln!(page, "   so the models' own figure cannot be trusted. The search looks for a witness: a case that they")?;
    writeln!(page, "   are sure of, and that the rules prove to be no riskier.\n")?;
    writeln!(page, "   {:<14}{:>15}{:>15}", "", "applicant", "witness")?;
    for (position, feature) in model.spec().features().iter().enumerate() {
        let [own, moved] = [applicant.row(0), &witness.values].map(|values| encoder.decode(position, values[position]));
        let moved = if moved == own { "same".into() } else { moved.to_string() };
        writeln!(page, "   {:<14}{own:>15}{moved:>15}", feature.name)?;
    }
    writeln!(
        page,
        "\n   The witness's risk is {:.2}, and at least {bound:.2} with 95% probability. The applicant is at",
        witness.mean
    )?;
    writeln!(
        page,
        "   least as risky, so the case is decided without a person. The true risk, which only a simulation"
    )?;
    writeln!(page, "   can know, is {:.2}.", truth[index])?;
    Ok(())
}

/// Tells the first declined applicant who can do something about it what it would take.
fn tell_a_plan<'a>(page: &mut impl Write, planner: &Planner<'a>, predictions: &Predictions<'a>) -> Result<()> {
    for (index, row) in predictions.iter().enumerate().filter(|(_, row)| row.decision(THRESHOLD) == Decision::Above) {
        let Some(advice) = planner.advice(predictions, index, &Silent)?.filter(|advice| advice.cost.is_some()) else {
            continue;
        };
        let (number, risk) = (index + 1, row.score.mean);
        writeln!(
            page,
            "\n4. Applicant {number} is declined, with a risk of {risk:.2}, and asks what it would take.\n"
        )?;
        return Ok(advice
            .to_string()
            .split_inclusive(". ")
            .try_for_each(|line| writeln!(page, "   {}", line.trim_end()))?);
    }
    bail!("no declined applicant has a plan")
}

/// The names are common ones, so a file is written over only if it already holds just what the demo would write.
fn leave_files(folder: &Path, loans: &LoanBook, applicants: &LoanBook, model: &Model) -> Result<()> {
    let draft = tempfile::tempdir()?;
    write_files(draft.path(), loans, applicants, model)?;
    let mut files = Vec::new();
    for name in FILES {
        let (path, text) = (folder.join(name), fs::read_to_string(draft.path().join(name))?);
        let is_safe = !path.exists() || fs::read(&path).is_ok_and(|old| old == text.as_bytes());
        ensure!(is_safe, "{} exists and would be lost; choose an empty folder", path.display());
        files.push((path, text));
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    files.iter().try_for_each(|(path, text)| Output::create(path)?.save(text))
}

fn write_files(folder: &Path, loans: &LoanBook, applicants: &LoanBook, model: &Model) -> Result<()> {
    let [loans_file, applicants_file, spec_file, model_file, report_file] = FILES.map(|name| folder.join(name));
    Output::create(&spec_file)?.save(LoanBook::SPEC)?;
    Output::create(&model_file)?.save(&model.to_json())?;
    let options = ReportOptions { threshold: Some(THRESHOLD), data_name: Some(FILES[1].into()), ..Default::default() };
    let report = Report::new(model, &applicants.batch(), Some(&loans.batch()), &options, &Silent)?;
    Output::create(&report_file)?.save(&report.html()?)?;
    for (book, file) in [(loans, loans_file), (applicants, applicants_file)] {
        let mut writer = Writer::create(Some(&file))?;
        writer.write(&book.columns.iter().map(|(name, series)| (name.as_str(), series)).collect::<Vec<_>>())?;
        writer.finish()?;
    }
    Ok(())
}
