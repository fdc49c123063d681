//! `monobound fit`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use monobound::train::Recipe;
use monobound::{Champion, FitOptions, Model, PredictOptions, Silent, Summary};
use monobound_table::Request;

use crate::arguments::{Data, one_of};
use crate::files::{self, Output};
use crate::progress::Bar;
use crate::tell;

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    data: Data,
    /// A TOML file that says what is known
    #[arg(long)]
    spec: PathBuf,
    /// The model file to write; `-` is standard output
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Members of the ensemble [default: 96; 10 for the paper recipe]
    #[arg(long, value_name = "N")]
    members: Option<usize>,
    /// The same data, spec and seed give the same model file
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How the members are trained
    #[arg(long, default_value_t, value_parser = one_of(Recipe::ALL, Recipe::name))]
    recipe: Recipe,
    /// A LightGBM or XGBoost model file, whose prediction is to be the mean; the members give the doubt
    #[arg(long, value_name = "FILE")]
    champion: Option<PathBuf>,
}

impl Fit {
    pub fn run(self) -> Result<()> {
        let inputs = [&self.data.path, &self.spec].into_iter().chain(&self.champion);
        files::keep_inputs(&self.output, &Vec::from_iter(inputs.map(PathBuf::as_path)))?;
        let read = |path: &PathBuf| Champion::load(path).with_context(|| path.display().to_string());
        let champion = self.champion.as_ref().map(read).transpose()?;
        let spec = files::read_spec(&self.spec)?;
        let output = Output::create(&self.output)?;
        let data = self.data.open_labelled()?.with_codes(&spec);
        let spec = data.with_orders(&spec)?;
        let table = data.read_all(&Request { columns: spec.training_columns(), keep: Vec::new() })?;
        let mut options = FitOptions::default();
        (options.members, options.seed, options.recipe) = (self.members, self.seed, self.recipe);
        options.champion = champion;
        let model = Model::fit(&spec, &table.batch(), &options, &Bar::new("Fitting").between(0.0, 1.0));
        let model = model.map_err(|error| table.locate(error))?.with_notation(self.data.options.notation());

        let mut summary = Summary::default();
        let mut scores_only = PredictOptions::default();
        scores_only.no_bounds = true;
        summary.add(&model.predict(&table.batch(), &scores_only, &Silent)?);
        let warnings = model.warnings(&table.batch(), &Bar::new("Checking the fit").between(0.0, 1.0))?;
        output.save(&model.to_json())?;
        let (members, rows) = (model.members(), model.training().rows);
        let written = if self.output == Path::new("-") { "the model".into() } else { self.output.to_string_lossy() };
        tell(format_args!("Fitted {members} members to {rows} rows, and wrote {written}."));
        model.trees().iter().for_each(|trees| tell(format_args!("{trees}")));
        tell(format_args!("The training data's {summary}"));
        warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
        Ok(())
    }
}
