//! How much of each stage a domain gets. Only its size and the settings decide that, and never a threshold.
//!
//! On a wide domain a proof takes several times as long as the climb, seldom finishes, and hardly tightens the bound.
//! So it is tried there only on request, or when the climb finds no witness at all.

use crate::ensemble::{Additive, Mean};
use crate::search::domain::Domain;
use crate::search::region::combinations;
use crate::spec::{Group, Relation};

/// A domain is narrow when at most this many features or lists can move, and no large list is longer than this.
pub(super) const NARROW: usize = 4;
/// The most combinations of a block that are ever listed at once.
pub(super) const MOST_LISTED: usize = 4096;
/// Past this many combinations, bounding a block's halves or climbing its features is quicker than listing it.
const QUICKLY_LISTED: usize = 128;
/// A domain of at most this many points needs no climb, and the default budget covers it.
const SMALL: usize = 1 << 16;
/// On a domain of at most this many points, most proofs finish within a few times the work of the climb.
const MEDIUM: usize = 1 << 24;
/// The evaluations of a proof that is only tried.
const TRIAL: u64 = 2000;

pub(super) struct Plan {
    pub is_small: bool,
    pub is_narrow: bool,
    /// The climb takes a block with more combinations than this one feature at a time.
    pub climb_lists: usize,
    /// The rounds in which the climb refines its witness.
    pub rounds: usize,
    /// The proof splits a region until no block has more combinations than this.
    pub proof_lists: usize,
    /// The proof's evaluations when the climb has found no witness, and when it has. `None` is the whole budget.
    pub allowance: Option<[u64; 2]>,
}

impl Plan {
    pub(crate) fn new(domain: &Domain<'_>, groups: &[Group], additive: &dyn Additive, is_thorough: bool) -> Self {
        let size = |features: &[usize]| combinations(features, &domain.whole);
        let sizes = additive.blocks().iter().map(|block| size(block));
        let points = sizes.clone().fold(1, usize::saturating_mul);
        let is_long = |group: &&Group| group.features().len() > NARROW && size(group.features()) > MOST_LISTED;
        let mut long_lists = groups.iter().filter(is_long);
        let moving = groups.iter().filter(|group| size(group.features()) > 1).count();
        let (is_small, is_narrow) = (points <= SMALL, moving <= NARROW && long_lists.clone().next().is_none());
        // The effort decides the bounds, and those of a stored model must stay. None of formats 1 and 2 has a central model.
        let is_brief = additive.output().mean() == Mean::Central;
        let is_medium = points <= if is_brief { SMALL } else { MEDIUM };
        if is_thorough || is_narrow || (is_medium && sizes.clone().all(|size| size <= MOST_LISTED)) {
            // Each region repeats the proof for all the other blocks, so where those are many, regions are few.
            let has_many_blocks = sizes.filter(|&size| size > 1).count() > NARROW;
            let proof_lists = if has_many_blocks { MOST_LISTED } else { 2 * QUICKLY_LISTED };
            let rounds = if is_narrow { 3 } else { 6 };
            return Self { is_small, is_narrow, climb_lists: MOST_LISTED, rounds, proof_lists, allowance: None };
        }
        // A weak list has a term for each rank of each prefix, so the candidates of a long one are costly.
        let rounds = if is_brief || long_lists.any(|list| list.relation() == Relation::Weak) { 1 } else { 3 };
        let allowance = Some([TRIAL, if is_medium { TRIAL } else { 0 }]);
        Self { is_small: false, is_narrow, climb_lists: QUICKLY_LISTED, rounds, proof_lists: QUICKLY_LISTED, allowance }
    }
}
