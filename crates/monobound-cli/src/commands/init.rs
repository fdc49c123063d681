//! `monobound init`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::arguments::Data;
use crate::files::Output;
use crate::tell;

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    data: Data,
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// The spec file to write, which must not exist yet [default: standard output]
    #[arg(short, long, value_name = "SPEC")]
    output: Option<PathBuf>,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let path = self.output.as_deref().filter(|path| *path != "-");
        if let Some(path) = path {
            let is_taken = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
            ensure!(
                !is_taken,
                "{} already exists, and would be lost; remove it, or choose another name",
                path.display()
            );
        }
        let output = path.map(Output::create).transpose()?;
        let mut reader = self.data.open_labelled()?;
        let target = reader.name_of(&self.target)?;
        let names = reader.names().to_vec();
        let table = reader.survey()?;
        let columns: Vec<_> = table.columns().collect();
        let text = monobound::starter::draft(&columns, &target).map_err(|error| table.locate(error))?;

        let mut read = columns.iter().map(|(name, _)| *name).peekable();
        for name in names.iter().filter(|name| read.next_if_eq(&name.as_str()).is_none() && !name.is_empty()) {
            tell(format_args!("Passed over {name:?}: its name is used twice, or its cells are not single values."));
        }
        let Some((output, path)) = output.zip(path) else { return Ok(io::stdout().write_all(text.as_bytes())?) };
        output.save(&text)?;
        tell(format_args!("Wrote {}. Declare the directions that you know in it, then run `fit`.", path.display()));
        Ok(())
    }
}
