//! Which of a feature's labels a cell spells.

use foldhash::HashMap;

use super::Profile;
use crate::label::{YES_NO, is_yes_no, label_key, spelling, yes_or_no};
use crate::spec::{Code, Feature, Matching};

/// A feature's labels: its categories; or its grades and then its codes that are text.
#[derive(Clone, Debug)]
pub(super) struct Lexicon {
    /// Each label's position, by [`label_key`]; in a yes/no feature, by that of every spelling. `None` where labels that
    /// are kept apart share the key.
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
        // Categories without rows were added for one batch, and must not change how its other cells are read.
        let is_trained =
            |&position: &usize| !feature.order.is_empty() || profile.level_rows.get(1 + position) != Some(&0);
        let trained = (0..profile.categories.len() + feature.order.len()).filter(is_trained);
        if feature.labels != Some(Matching::Exact) && is_yes_no(trained.clone().map(|position| labels[position])) {
            for position in trained {
                for key in YES_NO[usize::from(yes_or_no(labels[position]) == Some(true))] {
                    lexicon.by_key.entry(key.to_owned()).or_insert(Some(position));
                }
            }
        }
        lexicon
    }

    pub(crate) fn synonyms(&self, label: &str) -> impl Iterator<Item = &'static str> + use<'_> {
        let (own, position) = (label_key(label), self.position(label));
        YES_NO.into_iter().flatten().filter(move |&key| key != own && self.by_key.get(key) == Some(&position))
    }

    pub(crate) fn position(&self, label: &str) -> Option<usize> {
        self.by_key.get(&label_key(label))?.or_else(|| self.by_spelling.get(&spelling(label)).copied())
    }

    pub(crate) fn matching(&self, label: &str) -> Matching {
        if self.by_spelling.contains_key(&spelling(label)) { Matching::Exact } else { Matching::Loose }
    }
}
