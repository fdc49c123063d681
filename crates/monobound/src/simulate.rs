//! A made-up loan book whose true risk is known and monotone, for the demo, the docs and the tests.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

use crate::data::{Batch, Column, Series};
use crate::spec::Spec;

const PURPOSES: [(&str, f64); 4] = [("car", -0.2), ("home", -0.1), ("consolidation", 0.2), ("business", 0.4)];

/// Simulated applicants and whether they defaulted.
#[derive(Clone, Debug)]
pub struct LoanBook {
    /// The columns that [`SPEC`](Self::SPEC) names, the target last.
    pub columns: Vec<(String, Series)>,
    /// Each applicant's true probability of default.
    pub truth: Vec<f64>,
}

impl LoanBook {
    /// What a lender knows of these loans, as a spec file.
    pub const SPEC: &str = r#"target = "default"
# A 90-day delay counts at least as much as a 30-day one.
strong = [["late_90", "late_30"]]

[features]
late_90 = { shape = "increasing", why = "A late payment never lowers risk." }
late_30 = { shape = "increasing", why = "A late payment never lowers risk." }
utilisation = { shape = "increasing", action = { step = 0.01 }, why = "Using more of a credit line never lowers risk." }
income = { shape = "decreasing", action = { step = 500 }, why = "More income never raises risk." }
age = "free"
purpose = "categorical"
"#;

    /// [`SPEC`](Self::SPEC), parsed.
    pub fn spec() -> Spec {
        Self::SPEC.parse().expect("the loan book's spec is valid")
    }

    /// The true probability of default. An applicant who gave no income (NaN) is like one who earns 35,000.
    pub(crate) fn true_risk(
        late_90: f64,
        late_30: f64,
        utilisation: f64,
        income: f64,
        age: f64,
        purpose: usize,
    ) -> f64 {
        let income = if income.is_nan() { 35_000.0 } else { income };
        let log_odds = -3.4 + 0.8 * late_90.ln_1p() + 0.9 * (late_90 + late_30).ln_1p() + 1.4 * utilisation.min(1.2)
            - 0.6 * (income / 45_000.0).ln()
            + ((age - 52.0) / 40.0).powi(2)
            + PURPOSES[purpose].1;
        1.0 / (1.0 + (-log_odds).exp())
    }

    /// Draws a book. Late payments are rare and come in clusters, so the riskiest applicants are the least known.
    pub fn simulate(rows: usize, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut numbers, mut purposes, mut truth) = ([const { Vec::new() }; 6], Vec::new(), Vec::new());
        for _ in 0..rows {
            let [stress, use_of_credit, earnings, years]: [f64; 4] =
                std::array::from_fn(|_| StandardNormal.sample(&mut random));
            let mut months_late = |base: f64| {
                let chance = 1.0 / (1.0 + (-base - 1.3 * stress).exp());
                (0..24).filter(|_| random.random_bool(chance)).count() as f64
            };
            let (late_90, late_30) = (months_late(-6.0), months_late(-4.8));
            let utilisation = (130.0 / (1.0 + (1.0 - 0.6 * stress - use_of_credit).exp())).round() / 100.0;
            let income = (450.0 * (0.5 * earnings - 0.1 * stress).exp()).round() * 100.0;
            let income = if random.random_bool(0.05) { f64::NAN } else { income };
            let age = (18.0 + 24.0 * (0.4 * years).exp()).round().min(90.0);
            let purpose = random.random_range(0..PURPOSES.len() as u32);
            let risk = Self::true_risk(late_90, late_30, utilisation, income, age, purpose as usize);
            let row = [late_90, late_30, utilisation, income, age, f64::from(random.random_bool(risk))];
            numbers.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
            purposes.push(purpose);
            truth.push(risk);
        }
        let names = ["late_90", "late_30", "utilisation", "income", "age", "default"].map(String::from);
        let mut columns: Vec<_> = names.into_iter().zip(numbers.map(Series::Numbers)).collect();
        let labels = PURPOSES.map(|(name, _)| name.to_owned()).into();
        columns.insert(5, ("purpose".into(), Series::Text { codes: purposes, labels }));
        Self { columns, truth }
    }

    /// The columns, borrowed.
    pub fn batch(&self) -> Batch<'_> {
        let columns = self.columns.iter().filter_map(|(name, series)| match series {
            Series::Numbers(numbers) => Some((name.as_str(), Column::Numbers(numbers))),
            Series::Text { codes, labels } => Some((name.as_str(), Column::Text { codes, labels })),
            Series::Counts(_) | Series::Flags(_) => None,
        });
        Batch::new(columns).expect("the columns have one length")
    }
}
