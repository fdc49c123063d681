//! Which columns are wanted, and where the header has them.

use foldhash::{HashMap, HashMapExt};
use monobound::data::Kind;
use unicode_normalization::UnicodeNormalization;

use crate::error::{Fault, list, quote};

/// The columns to read. Names match whatever their letter case and spacing, but an exact match comes first.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The columns for the library, and how it wants each.
    pub columns: Vec<(String, Kind)>,
    /// Columns to carry to the output as they were. They may be in `columns` too.
    pub keep: Vec<String>,
}

/// What a column is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Number,
    Label,
    /// Numbers, among which some words are codes. They are given as labels, in their plain spelling.
    Mixed,
    /// Numbers or labels, as the whole column turns out.
    Survey,
    Keep,
}

/// A requested column, found in the header.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub name: String,
    pub position: usize,
    pub role: Role,
}

/// Names with their roles: a [`Request`], or a survey of every column.
pub(crate) type Needs = Vec<(String, Role)>;

impl Request {
    pub(crate) fn needs(&self) -> Needs {
        let role = |kind| match kind {
            Kind::Number => Role::Number,
            Kind::Text => Role::Label,
            Kind::Mixed => Role::Mixed,
        };
        let columns = self.columns.iter().map(|(name, kind)| (name.clone(), role(*kind)));
        columns.chain(self.keep.iter().map(|name| (name.clone(), Role::Keep))).collect()
    }
}

/// A header, ready for looking up names.
pub(crate) struct Header<'a> {
    names: &'a [String],
    by_folded_name: HashMap<String, Vec<usize>>,
}

impl<'a> Header<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut by_folded_name = HashMap::<_, Vec<_>>::new();
        for (position, name) in names.iter().enumerate() {
            by_folded_name.entry(fold(name)).or_default().push(position);
        }
        Self { names, by_folded_name }
    }

    /// The positions that a name could mean.
    pub fn matches(&self, name: &str) -> Vec<usize> {
        let loose = self.by_folded_name.get(&fold(name)).cloned().unwrap_or_default();
        let exact: Vec<_> = loose.iter().copied().filter(|&position| self.names[position] == name).collect();
        if exact.is_empty() { loose } else { exact }
    }

    /// Finds each needed column. One that is asked for twice is read once.
    pub fn resolve(&self, needs: &Needs) -> Result<Vec<Wanted>, Fault> {
        let mut claims = HashMap::new();
        let mut wanted = Vec::new();
        for (name, role) in needs {
            let position = match self.matches(name)[..] {
                [position] => position,
                [] => return Err(self.unknown(name, needs)),
                [first, second, ..] => {
                    let (first, second) = (first + 1, second + 1);
                    let problem = format!("appears twice, as columns {first} and {second}; rename or remove one");
                    return Err(Fault::new(problem).in_column(name));
                }
            };
            match claims.insert((position, *role == Role::Keep), name) {
                None => wanted.push(Wanted { name: name.clone(), position, role: *role }),
                Some(earlier) if earlier == name => {}
                Some(earlier) => {
                    let (earlier, name) = (quote(earlier), quote(name));
                    let problem = format!("is the only match for both {earlier} and {name}; give each its own column");
                    return Err(Fault::new(problem).in_column(&self.names[position]));
                }
            }
        }
        Ok(wanted)
    }

    fn unknown(&self, name: &str, needs: &Needs) -> Fault {
        let absent = needs.iter().map(|(other, _)| other).filter(|other| self.matches(other).is_empty());
        let others: Vec<_> = absent.filter(|other| *other != name).cloned().collect();
        let also = if others.is_empty() { String::new() } else { format!(" (nor {})", list(&others)) };
        let has_it = |whole: &&String| {
            whole.split([',', ';', '\t', '|', ' ', ':', '~', '^']).any(|part| fold(part) == fold(name))
        };
        let is_unsplit = |whole: &&String| whole.contains([',', ';', '\t', '|']) || self.names.len() == 1;
        let remedy = match (self.names.iter().filter(is_unsplit).find(has_it), self.near_miss(name, needs)) {
            (Some(whole), _) => {
                format!("if {} is several names, say what separates them with --delimiter", quote(whole))
            }
            (_, Some(near)) => format!("did you mean {}?", quote(near)),
            _ => format!("add it, or correct its name. The columns are {}", list(self.names)),
        };
        Fault::new(format!("there is no column {}{also}; {remedy}", quote(name)))
    }

    /// The most similar name that is not already spoken for.
    fn near_miss(&self, name: &str, needs: &Needs) -> Option<&'a String> {
        let key = |name: &str| fold(name).chars().filter(|c| c.is_alphanumeric()).take(100).collect::<String>();
        let taken: foldhash::HashSet<_> = needs.iter().flat_map(|(other, _)| self.matches(other)).collect();
        let target = key(name);
        let free = self.names.iter().enumerate().filter(|(position, _)| !taken.contains(position));
        free.map(|(_, candidate)| (strsim::normalized_damerau_levenshtein(&target, &key(candidate)), candidate))
            .filter(|(similarity, _)| *similarity >= 0.6)
            .min_by(|a, b| b.0.total_cmp(&a.0))
            .map(|(_, candidate)| candidate)
    }
}

/// A name without its letter case, its spaces or underscores, and the way in which its accents are stored.
pub(crate) fn fold(name: &str) -> String {
    // Through upper case, so that ß meets SS and ς meets Σ.
    name.nfkc()
        .filter(|&c| !c.is_whitespace() && c != '_')
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}
