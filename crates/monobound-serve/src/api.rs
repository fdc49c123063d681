//! What the service answers, apart from HTTP.

use hyper::body::Bytes;
use monobound::data::Series;
use monobound::review::{ExplainOptions, explain};
use monobound::search::Ensemble;
use monobound::{Error, Model, PredictOptions, Progress, ScoreOptions, Scorer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::reply::{Refusal, Reply, json};
use crate::rows::{Answer, Table};
use crate::{limits, openapi};

pub struct Api {
    model: &'static Model,
    options: PredictOptions,
    scorer: Scorer<'static>,
    /// Stage one alone, which tells how much searching a request would take.
    screen: Scorer<'static>,
    most_rows: usize,
    most_unsure: usize,
    /// The largest body that is likely to be short work.
    pub short_bytes: usize,
    pub fingerprint: String,
    /// The fingerprint of the policy in force.
    pub policy: String,
    pub model_facts: Bytes,
    pub description: Bytes,
}

impl Api {
    pub fn new(model: &'static Model, options: &PredictOptions) -> monobound::Result<Self> {
        let mut stage_one = options.clone();
        stage_one.no_bounds = true;
        let (scorer, screen) = (Scorer::new(model, options)?, Scorer::new(model, &stage_one)?);
        let most_unsure = (limits::EVALUATIONS / (2 * options.search.budget)).max(1) as usize;
        let row_bytes = |cell: &str| model.spec().columns().map(|it| it.name.len() + cell.len()).sum::<usize>();
        // No body holds more whole rows. Empty ones would fit, and for a wide model their answers would be huge.
        let most_rows = limits::ROWS.min(limits::BODY_BYTES / row_bytes(r#""":0,"#));
        let short_bytes = limits::SHORT_BYTES + row_bytes(r#""": -0.12345678901234567, "#);
        let (fingerprint, policy) = (model.fingerprint(), scorer.policy().fingerprint());
        let mut facts = json!(model.clone().with_policy(scorer.policy().clone())?.overview());
        for feature in model.spec().predictors() {
            let described = &mut facts["features"][&feature.name];
            described["code"] = feature.code.as_str().into();
            described["text"] =
                feature.text.as_ref().map_or_else(|| model.spec().wording(feature).into(), |text| json!(text));
        }
        facts["adverse"] = json!(model.adverse().ok());
        facts["limits"] = json!({
            "body_bytes": limits::BODY_BYTES,
            "rows": most_rows,
            "unsure_rows": most_unsure,
            "explained_rows": limits::EXPLAINED_ROWS,
            "budget": options.search.budget,
            "seconds": limits::WORKING.as_secs(),
        });
        let (model_facts, description) = (json(&facts), json(&openapi::describe(model.spec(), most_rows)));
        Ok(Self {
            model,
            options: options.clone(),
            scorer,
            screen,
            most_rows,
            most_unsure,
            short_bytes,
            fingerprint,
            policy,
            model_facts,
            description,
        })
    }

    pub fn predict(&self, body: &RawValue, options: ScoreOptions, progress: &dyn Progress) -> Reply {
        let Some(rows) = elements(body) else {
            return Err(Refusal::malformed("the body must be an array of rows, each an object"));
        };
        require_at_most(self.most_rows, rows.len(), "rows")?;
        let table = Table::new(self.model.spec(), &rows);
        let score =
            |scorer: &Scorer<'_>, options| scorer.score(&table.batch(), table.unread.clone(), options, None, progress);
        if rows.len() > self.most_unsure {
            let mut plain = ScoreOptions::default();
            plain.on_error = options.on_error;
            let screened = score(&self.screen, plain)?;
            let confident = screened.columns.iter().find_map(|(name, series)| match series {
                Series::Flags(flags) if name == "confident" => Some(flags.iter().filter(|&&flag| flag).count()),
                _ => None,
            });
            let unsure = rows.len() - screened.unread.len() - confident.unwrap_or(0);
            require_at_most(self.most_unsure, unsure, "unsure rows, which need a search")?;
        }
        let answers = score(&self.scorer, options)?;
        let answer = |row| Answer { answers: &answers, row, fingerprint: &self.fingerprint };
        Ok(json(&(0..rows.len()).map(answer).collect::<Vec<_>>()))
    }

    /// An object for an object, and an array for an array.
    pub fn explain(&self, body: &RawValue, progress: &dyn Progress) -> Reply {
        match elements(body) {
            Some(rows) => {
                require_at_most(limits::EXPLAINED_ROWS.min(self.most_unsure), rows.len(), "rows to explain")?;
                Ok(json(&rows.into_iter().map(|row| self.explain_row(row, progress)).collect::<Result<Vec<_>, _>>()?))
            }
            None => match self.explain_row(body, progress)? {
                answer if answer["error"].is_null() => Ok(json(&answer)),
                answer => Err(Refusal::malformed(answer["error"].as_str().unwrap_or_default())),
            },
        }
    }

    fn explain_row(&self, row: &RawValue, progress: &dyn Progress) -> Result<Value, Refusal> {
        let (table, mut options) = (Table::new(self.model.spec(), &[row]), ExplainOptions::default());
        options.predict = self.options.clone();
        let explained = || explain(self.model, &table.batch(), 0, &options, progress);
        let mut answer = match table.unread.get(&0).map_or_else(|| Ok(explained()), Err) {
            Err(cause) => json!({ "error": cause }),
            Ok(Err(Error::Data { column: Some(column), problem, .. })) => {
                json!({ "error": format!("{column}: {problem}") })
            }
            Ok(explanation) => {
                let explanation = explanation?;
                let mut answer = json!(explanation);
                answer["text"] = explanation.to_string().into();
                answer
            }
        };
        answer["fingerprint"] = self.fingerprint.as_str().into();
        Ok(answer)
    }
}

/// `None` unless the value is an array.
fn elements(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

fn require_at_most(most: usize, count: usize, what: &str) -> Result<(), Refusal> {
    let refusal = || Refusal::too_large(format!("the request has {count} {what}, and the limit is {most}; split it"));
    (count <= most).then_some(()).ok_or_else(refusal)
}
