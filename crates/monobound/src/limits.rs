//! The largest inputs that are accepted. Anything larger is refused before the work starts.

/// Features in a spec.
pub const FEATURES: usize = 500;
/// Members of an ensemble.
pub const MEMBERS: usize = 1024;
/// Distinct labels of one categorical feature.
pub const CATEGORIES: usize = 50_000;
/// Features joined by strong or weak lists.
pub const LIST: usize = 12;
/// Features joined by weak lists that do not form one chain. Their order is tested swap by swap.
pub const BRANCHING_WEAK_LIST: usize = 7;
/// Features in a grove, with the lists that it takes in.
pub const GROVE: usize = 8;
/// Pairs that `interactions` lists.
pub const PAIRS: usize = 200;
/// Values in a feature's grid, or grades in its `order`.
pub const GRID: usize = 1000;
/// Bins of a feature.
pub const BINS: usize = 200;
/// Characters in a formula.
pub const FORMULA_LENGTH: usize = 500;
/// Brackets and signs that are open at once in a formula.
pub const FORMULA_NESTING: usize = 16;
/// Products in a formula over monotone features, once it is multiplied out.
pub const FORMULA_PRODUCTS: usize = 1000;
/// Special codes of a feature.
pub const SPECIAL_CODES: usize = 100;
/// Knots, bins, grove cells and common levels of one model. The fit's memory grows with the square of their number.
pub const PARAMETERS: usize = 6000;
/// Splits on the way to a leaf of a champion's tree.
pub const TREE_DEPTH: usize = 100;
/// Leaves of one such tree.
pub const TREE_LEAVES: usize = 65_535;
/// A champion's distinct thresholds, or categories, in one feature.
pub const TREE_POSITIONS: usize = 65_535;
/// The magnitude of a number in the data, so that sums and squares stay finite.
pub const MAGNITUDE: f64 = 1e100;
/// Cases that one row stands for.
pub const COUNT: f64 = 1e9;
/// Evaluations for one side of one row.
pub const BUDGET: u64 = 1_000_000_000;
/// Plans for one row.
pub const PLANS: usize = 20;
/// Under the paper recipe, cells in the table of a strong group or a grove.
pub const PAPER_CELLS: usize = 10_000;
/// Under the paper recipe, categories over all features: every minibatch steps the weights of each.
pub const PAPER_CATEGORIES: usize = 2000;
