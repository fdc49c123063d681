//! The layers point one way. `lib.rs` lists them from the lowest up, with a blank line between two layers.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The layer of each module, and the module behind each name that the root re-exports.
struct Layers {
    layer_of: HashMap<String, usize>,
    module_of: HashMap<String, String>,
}

fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The code before a file's tests, without comments.
fn code(text: &str) -> String {
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

impl Layers {
    fn read(root: &str) -> Self {
        let (mut layer_of, mut module_of) = (HashMap::new(), HashMap::new());
        for (layer, paragraph) in code(root).split("\n\n").enumerate() {
            for statement in paragraph.split(';') {
                match &identifiers(statement).filter(|word| *word != "pub").collect::<Vec<_>>()[..] {
                    ["mod", module] => _ = layer_of.insert(module.to_string(), layer),
                    ["use", module, names @ ..] => {
                        module_of.extend(names.iter().map(|name| (name.to_string(), module.to_string())));
                    }
                    _ => {}
                }
            }
        }
        Self { layer_of, module_of }
    }

    /// The higher modules that a file names. `path` is below `src`.
    fn breaches(&self, path: &Path, text: &str) -> Vec<String> {
        let own = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let code = code(text).replace(&"super::".repeat(depth), "crate::");
        let named = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => identifiers(list.split(';').next().unwrap()).collect::<Vec<_>>(),
            None => identifiers(rest).take(1).collect(),
        });
        let modules = named.map(|name| self.module_of.get(name).map_or(name, String::as_str));
        let is_higher = |module: &&str| self.layer_of.get(*module).is_some_and(|layer| *layer > self.layer_of[own]);
        modules.filter(is_higher).map(String::from).collect()
    }
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.file_stem().unwrap().to_str() {
        Some("lib" | "tests") => Vec::new(),
        _ if path.is_file() => vec![path.to_owned()],
        _ => fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect(),
    }
}

#[test]
fn no_layer_imports_a_higher_one() {
    let (layers, root) = (Layers::read(include_str!("../lib.rs")), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let files = sources(&root);
    assert!(files.len() > 50);
    for file in files {
        let path = file.strip_prefix(&root).unwrap();
        // The one exception: `Ensemble::certified` names the type that it returns.
        let allowed: &[&str] = if path == Path::new("ensemble/mod.rs") { &["model"] } else { &[] };
        assert_eq!(layers.breaches(path, &fs::read_to_string(&file).unwrap()), allowed, "{}", path.display());
    }
}

#[test]
fn a_higher_import_is_found_however_it_is_written() {
    let layers = Layers::read(include_str!("../lib.rs"));
    let breaches = |text| layers.breaches(Path::new("model/term.rs"), text);
    assert_eq!(breaches("use crate::search::Searcher;"), ["search"]);
    assert_eq!(breaches("use crate::{Error, FitOptions};"), ["train"]);
    assert_eq!(breaches("fn f() { super::super::review::evaluate() }"), ["review"]);
    assert!(breaches("/// See [`crate::search`].\nuse crate::{Spec, encode::Rows};").is_empty());
}
