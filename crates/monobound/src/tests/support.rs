//! Small tables, and random specs with data to fit them to.

use proptest::test_runner::{Config, RngSeed};
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::data::{Batch, Column};
use crate::ensemble::{Additive, Ensemble, Mean, Output, Policy};
use crate::train::Recipe;
use crate::{FitOptions, Model, PredictOptions, Silent, Spec};

/// The special code of every random spec.
pub const CODE: f64 = 98.0;

pub(crate) fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

pub(crate) fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Columns `x0`, `x1`, …, and any that are added.
#[derive(Clone, Debug)]
pub struct Table(pub Vec<(String, Vec<f64>)>);

impl Table {
    pub(crate) fn of_rows(rows: &[Vec<f64>]) -> Self {
        Self((0..rows[0].len()).map(|at| (format!("x{at}"), rows.iter().map(|row| row[at]).collect())).collect())
    }

    pub(crate) fn with(mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.0.push((name.into(), values.into_iter().collect()));
        self
    }

    pub(crate) fn batch(&self) -> Batch<'_> {
        Batch::new(self.0.iter().map(|(name, values)| (name.as_str(), Column::Numbers(values)))).unwrap()
    }

    pub(crate) fn fit(&self, spec: &str) -> Model {
        Model::fit(&spec.parse().unwrap(), &self.batch(), &FitOptions::default(), &Silent).unwrap()
    }
}

pub(crate) fn means(model: &Model, batch: &Batch<'_>) -> Vec<f64> {
    let options = PredictOptions { no_bounds: true, ..PredictOptions::default() };
    model.predict(batch, &options, &Silent).unwrap().iter().map(|row| row.score.mean).collect()
}

/// Random (more important, less important) pairs among these features, without a cycle.
pub(crate) fn random_pairs(random: &mut ChaCha8Rng, features: std::ops::Range<usize>) -> Vec<(usize, usize)> {
    let mut ranked: Vec<usize> = features.collect();
    ranked.shuffle(random);
    let all = (0..ranked.len()).flat_map(|less| (0..less).map(move |more| (more, less)));
    let is_chain = random.random_bool(0.3);
    all.filter(|_| is_chain || random.random_bool(0.5)).map(|(more, less)| (ranked[more], ranked[less])).collect()
}

pub(crate) fn lists(pairs: &[(usize, usize)]) -> String {
    format!("{:?}", pairs.iter().map(|pair| [pair.0, pair.1].map(|at| format!("x{at}"))).collect::<Vec<_>>())
}

/// A model with a random spec, fitted to data that need not obey it.
pub struct Case {
    pub text: String,
    pub model: Model,
    /// The monotone features. One free feature follows them.
    pub monotone: usize,
    pub random: ChaCha8Rng,
    /// Training values are whole, from 0 to one less than this.
    levels: u32,
}

impl Case {
    pub(crate) fn new(seed: u64, monotone: usize, levels: u32) -> Self {
        Self::of_family(seed, monotone, levels, None)
    }

    /// Under a log link, with predictions that span several decades.
    pub(crate) fn multiplicative(seed: u64, monotone: usize, levels: u32) -> Self {
        Self::of_family(seed, monotone, levels, Some(["poisson", "gamma", "tweedie"][(seed % 3) as usize]))
    }

    /// With an outcome that needs trees, in any family. A few specs leave too little for them to gain.
    pub(crate) fn with_trees(seed: u64, monotone: usize, levels: u32) -> Self {
        let (mut random, family) = (random(seed), [None, Some("normal"), Some("gamma")][(seed % 3) as usize]);
        let mut text = random_spec(&mut random, monotone, family.is_some());
        text.insert_str(0, &family.map_or(String::new(), |family| format!("family = {family:?}\n")));
        text.insert_str(0, "trees = 'auto'\ninteractions = 'none'\n");
        let spec: Spec = text.parse().unwrap();
        let mut draw = |_| match random.random_range(0..40) {
            0 => f64::NAN,
            1 => CODE,
            _ => f64::from(random.random_range(0..levels)),
        };
        let rows: Vec<Vec<f64>> = (0..700).map(|_| (0..=monotone).map(&mut draw).collect()).collect();
        let outcome = |row: &Vec<f64>| {
            let rise: f64 = spec
                .features()
                .iter()
                .zip(&row[..monotone])
                .map(|(it, value)| it.sign() * (value.min(4.0) - 1.5))
                .sum();
            let noisy = if row[monotone] % 2.0 == 0.0 { 2.0 * rise.clamp(-2.0, 2.0) } else { 0.0 }
                + random.random_range(-1.0..1.0);
            if family.is_some() { 50.0 * (0.3 * noisy).exp() } else { f64::from(noisy > 0.7) }
        };
        let table = Table::of_rows(&rows).with("y", rows.iter().map(outcome));
        let options = FitOptions { members: Some(20), ..FitOptions::default() };
        Self { model: Model::fit(&spec, &table.batch(), &options, &Silent).unwrap(), text, monotone, random, levels }
    }

    fn of_family(seed: u64, monotone: usize, levels: u32, family: Option<&str>) -> Self {
        let mut random = random(seed);
        let regression = random.random_bool(0.3) || family.is_some();
        let mut text = random_spec(&mut random, monotone, regression);
        text.insert_str(0, &family.map_or(String::new(), |family| format!("family = {family:?}\n")));
        text.insert_str(0, "trees = 'none'\n");
        let spec: Spec = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
        let draw = |random: &mut ChaCha8Rng| match random.random_range(0..40) {
            0 => f64::NAN,
            1 => CODE,
            _ => (f64::from(levels) * random.random::<f64>().powi(2)).floor(),
        };
        let count = random.random_range(60..600);
        let rows: Vec<Vec<f64>> = (0..count).map(|_| (0..=monotone).map(|_| draw(&mut random)).collect()).collect();
        let slopes: Vec<f64> =
            spec.features().iter().map(|feature| feature.sign() * random.random_range(-0.3..1.0)).collect();
        let outcome = |row: &Vec<f64>| {
            let quantities = row.iter().zip(&slopes).filter(|(value, _)| **value < CODE);
            let sum: f64 = quantities.map(|(value, slope)| slope * (value.sqrt() - 0.8)).sum();
            let noisy = sum + random.random_range(-2.0..2.0);
            match (family, regression) {
                (Some(_), _) => 50.0 * (2.0 * sum + 0.3 * noisy).exp(),
                (None, true) => 50.0 + 10.0 * noisy,
                (None, false) => f64::from(noisy > 0.0),
            }
        };
        let mut outcomes: Vec<f64> = rows.iter().map(outcome).collect();
        if family.is_none() && !regression && outcomes.iter().all(|&outcome| outcome == outcomes[0]) {
            // A classifier needs both labels.
            outcomes[0] = 1.0 - outcomes[0];
        }
        let table = Table::of_rows(&rows).with("y", outcomes);
        let members = Some([2, 5, 10, 16, 37][random.random_range(0..5)]);
        // The paper recipe refuses a large grove, and the log link.
        let by_paper = family.is_none() && seed.is_multiple_of(4) && (monotone < 4 || spec.groves().is_empty());
        let recipe = if by_paper { Recipe::Paper } else { Recipe::Bootstrap };
        let model =
            Model::fit(&spec, &table.batch(), &FitOptions { members, seed, recipe, champion: None }, &Silent).unwrap();
        let model = match (recipe, self::random(!seed).random_range(0..4)) {
            (Recipe::Paper, _) | (_, 0) => model,
            (_, 1) => with_another_mean(&model, Mean::Average, seed),
            _ => with_another_mean(&model, Mean::Central, seed),
        };
        Self { text, model, monotone, random, levels }
    }

    /// A row that is now and then off the grid, out of range, missing or special.
    pub(crate) fn row(&mut self) -> Vec<f64> {
        let mut value = |_| match self.random.random_range(0..30) {
            0 => f64::NAN,
            1 => CODE,
            2 => self.random.random_range(-3.0..3.0 * f64::from(self.levels)),
            3..8 => self.random.random_range(0.0..f64::from(self.levels - 1)),
            _ => f64::from(self.random.random_range(0..self.levels)),
        };
        (0..=self.monotone).map(&mut value).collect()
    }
}

/// The same members under their average, or under a central model that strays far from them and has flat stretches.
fn with_another_mean(model: &Model, mean: Mean, seed: u64) -> Model {
    let (mut terms, mut random, own) = (model.terms().to_vec(), random(seed), model.output());
    for term in &mut terms {
        term.central.iter_mut().for_each(|value| *value = 0.7 * *value + random.random_range(-0.2..0.1));
        term.level_up(model.spec());
    }
    let output = Output::new(own.family(), own.offset_and_scale(), own.members(), mean);
    let other = Model::certify(model.encoder().clone(), output, terms, model.training().clone()).unwrap();
    let other = other.with_cohorts(model.cohorts().cloned()).unwrap().with_population(model.population().cloned());
    other.unwrap().with_policy(Policy::of(model)).unwrap()
}

fn random_spec(random: &mut ChaCha8Rng, monotone: usize, regression: bool) -> String {
    let (mut strong, mut weak, mut features) = (Vec::new(), Vec::new(), String::new());
    let mut first = 0;
    while first < monotone {
        let longest = if random.random_bool(0.5) { 1 } else { monotone };
        let group = first..(first + random.random_range(1..=longest)).min(monotone);
        let is_strong = random.random_bool(0.5);
        let keys = ["", "", "cap = 2.5,", "grid = [0, 1.5, 3],", "bins = [1, 3],", "within = [1, 3],"];
        let keys = keys[random.random_range(0..if is_strong { 4 } else { 6 })];
        let ends = ["", "", "missing = 'largest',", "missing = 'smallest', special = { 98 = 'largest' },"];
        let keys =
            keys.to_owned() + if is_strong || keys.contains("within") { "" } else { ends[random.random_range(0..4)] };
        let shape = if random.random_bool(0.5) { "increasing" } else { "decreasing" };
        features.extend(group.clone().map(|at| format!("x{at} = {{ {keys} shape = {shape:?} }}\n")));
        first = group.end;
        if is_strong { &mut strong } else { &mut weak }.extend(random_pairs(random, group));
    }
    let task = if regression { "regression" } else { "classification" };
    let grove = [(0, monotone), (0, monotone - 1)][random.random_range(0..2)];
    let groves =
        lists(if grove.1 > 0 && monotone < 6 && random.random_bool(0.3) { std::slice::from_ref(&grove) } else { &[] });
    let (strong, weak) = (lists(&strong), lists(&weak));
    format!(
        "target = 'y'\ntask = {task:?}\nspecial = [{CODE}]\nstrong = {strong}\nweak = {weak}\ngroves = {groves}\n\
         [features]\n{features}x{monotone} = 'free'\n"
    )
}

/// Every combination of one value from each axis.
pub(crate) fn product<T: Clone>(axes: &[Vec<T>]) -> Vec<Vec<T>> {
    axes.iter().fold(vec![Vec::new()], |points, axis| {
        points
            .iter()
            .flat_map(|point| axis.iter().map(|value| [&point[..], std::slice::from_ref(value)].concat()))
            .collect()
    })
}

/// A model file, edited by someone who also recomputes the fingerprint as the format's documentation says how to.
pub(crate) fn forged(text: &str, edit: impl FnOnce(&mut serde_json::Value)) -> String {
    fn items(list: &mut serde_json::Value) -> impl Iterator<Item = &mut serde_json::Value> {
        list.as_array_mut().into_iter().flatten()
    }
    let mut file: serde_json::Value = serde_json::from_str(text).unwrap();
    let fields = file.as_object_mut().unwrap();
    let policy = ["policy", "policy_fingerprint"].map(|key| (key.to_owned(), fields.shift_remove(key).unwrap()));
    fields.shift_remove("fingerprint");
    fields["format"] = 1.into();
    edit(&mut file);
    for table in file.get_mut("terms").into_iter().flat_map(items).filter_map(|term| term.get_mut("table")) {
        for value in items(table).flat_map(items) {
            let single = value.as_f64().and_then(|value| (value as f32).to_string().parse::<f64>().ok());
            *value = single.into();
        }
    }
    let fingerprint = crate::ensemble::sha256(file.to_string().as_bytes());
    if let Some(fields) = file.as_object_mut() {
        fields.extend([("format".into(), 3.into()), ("fingerprint".into(), fingerprint.into())]);
        fields.extend(policy);
    }
    file.to_string()
}
