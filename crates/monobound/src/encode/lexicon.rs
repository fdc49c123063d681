//! Which of a feature's labels a cell spells.

use foldhash::HashMap;

use super::Profile;
use crate::label::{label_key, spelling};
use crate::spec::{Code, Feature, Matching};

/// A feature's labels: its categories; or its grades and then its codes that are text.
#[derive(Clone, Debug)]
pub(super) struct Lexicon {
    /// Each label's position, by [`label_key`]. `None` where labels that are kept apart share the key.
    by_key: HashMap<String, Option<usize>>,
    /// The positions of those, by [`spelling`].
    by_spelling: HashMap<String, usize>,
}

impl Lexicon {
    pub(crate) fn new(feature: &Feature, profile: &Profile) -> Self {
        let named = profile.categories.iter().chain(&feature.order).map(String::as_str);
        let labels: Vec<&str> = named.chain(feature.special.iter().filter_map(Code::text)).collect();
        let mut lexicon = Self { by_key: HashMap::default(), by_spelling: HashMap::default() };
        for (position, label) in labels.iter().enumerate() {
            let first = lexicon.by_key.entry(label_key(label)).or_insert(Some(position));
            if *first != Some(position) || feature.labels == Some(Matching::Exact) {
                let kept_apart = first.take().into_iter().chain([position]);
                lexicon.by_spelling.extend(kept_apart.map(|position| (spelling(labels[position]), position)));
            }
        }
        lexicon
    }

    pub(crate) fn position(&self, label: &str) -> Option<usize> {
        self.by_key.get(&label_key(label))?.or_else(|| self.by_spelling.get(&spelling(label)).copied())
    }

    pub(crate) fn matching(&self, label: &str) -> Matching {
        if self.by_spelling.contains_key(&spelling(label)) { Matching::Exact } else { Matching::Loose }
    }
}
