//! A crate's modules, read far enough to tell in which file each path ends. What is only for tests is left out.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, Type, UseTree};

type Path = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    /// The names that it defines, but for those that a macro makes.
    items: BTreeSet<String>,
    /// What `use` brings in, by name. A glob's name is `*`.
    uses: Vec<(String, Path)>,
    /// Every path that is written in it.
    mentions: Vec<Path>,
    impls: Vec<Path>,
}

#[derive(Default)]
pub struct Source {
    modules: BTreeMap<Path, Module>,
}

/// Where a path leads.
enum Found {
    Module(Path),
    ItemOf(Path),
}

impl Source {
    /// `open` gives the text of a file under `src/`.
    pub fn read(open: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut source = Self::default();
        source.add_file(Path::new(), &["lib.rs".into()], open);
        source
    }

    /// For each file, the others that it uses. A re-export leads on to the file that defines the item.
    pub fn imports(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (at, module) in &self.modules {
            let files = module.mentions.iter().filter_map(|path| self.file_of(at, path));
            imports.entry(&*module.file).or_default().extend(files.filter(|file| *file != module.file));
        }
        imports
    }

    /// For each `impl` of one of the crate's types: its file, the type, and the type's file.
    pub fn impls(&self) -> Vec<(&str, &str, &str)> {
        let all = self.modules.iter().flat_map(|(at, module)| module.impls.iter().map(move |path| (at, module, path)));
        all.filter_map(|(at, module, path)| Some((&*module.file, &**path.last()?, self.file_of(at, path)?))).collect()
    }

    fn add_file(&mut self, at: Path, names: &[String], open: &dyn Fn(&str) -> Option<String>) {
        let (file, text) = names.iter().find_map(|name| Some((name, open(name)?))).expect("a module has a file");
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.add(at, file, &parsed.items, open);
    }

    fn add(&mut self, at: Path, file: &str, items: &[Item], open: &dyn Fn(&str) -> Option<String>) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items.iter().filter(|item| !is_for_tests(item)) {
            match item {
                Item::Mod(child) => {
                    let at = [&at[..], &[child.ident.to_string()]].concat();
                    let names = [".rs", "/mod.rs"].map(|end| at.join("/") + end);
                    match &child.content {
                        Some((_, items)) => self.add(at, file, items, open),
                        None => self.add_file(at, &names, open),
                    }
                    continue;
                }
                Item::Use(import) => flatten(&import.tree, Path::new(), &mut module.uses),
                Item::Impl(block) => module.impls.extend(type_path(&block.self_ty)),
                _ => module.items.extend(name_of(item)),
            }
            find_paths(item.to_token_stream(), &mut module.mentions);
        }
        self.modules.insert(at, module);
    }

    fn file_of(&self, from: &Path, path: &[String]) -> Option<&str> {
        let (Found::Module(at) | Found::ItemOf(at)) = self.resolve(from, path, 0)?;
        Some(&self.modules[&at].file)
    }

    /// Nothing for a path that leaves the crate. `depth` ends the search among globs that lead to each other.
    fn resolve(&self, from: &Path, path: &[String], depth: usize) -> Option<Found> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            match &**name {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ => match self.look_up(&at, name, depth) {
                    Some(Found::Module(inner)) => at = inner,
                    // A macro made it. Behind a glob, it may be in another file.
                    None if index > 0 && self.modules[&at].uses.iter().all(|(it, _)| it != "*" && it != name) => {
                        return Some(Found::ItemOf(at));
                    }
                    other => return other,
                },
            }
        }
        Some(Found::Module(at))
    }

    fn look_up(&self, at: &Path, name: &str, depth: usize) -> Option<Found> {
        let (module, child) = (self.modules.get(at).filter(|_| depth < 8)?, [&at[..], &[name.to_owned()]].concat());
        if self.modules.contains_key(&child) {
            return Some(Found::Module(child));
        }
        if module.items.contains(name) {
            return Some(Found::ItemOf(at.clone()));
        }
        if let Some((_, path)) = module.uses.iter().find(|(used, _)| used == name) {
            return self.resolve(at, path, depth + 1);
        }
        let mut globs = module.uses.iter().filter(|(used, path)| used == "*" && path[0] != name);
        globs.find_map(|(_, path)| match self.resolve(at, path, depth + 1)? {
            Found::Module(inner) => self.look_up(&inner, name, depth + 1),
            Found::ItemOf(_) => None,
        })
    }
}

fn is_for_tests(item: &Item) -> bool {
    let tokens = item.to_token_stream().into_iter().map(|token| token.to_string().replace(' ', ""));
    tokens.take_while(|token| token.starts_with(['#', '['])).any(|token| token == "[cfg(test)]")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(it) => &it.ident,
        Item::Enum(it) => &it.ident,
        Item::Fn(it) => &it.sig.ident,
        Item::Static(it) => &it.ident,
        Item::Struct(it) => &it.ident,
        Item::Trait(it) => &it.ident,
        Item::Type(it) => &it.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn type_path(kind: &Type) -> Option<Path> {
    match kind {
        Type::Reference(reference) => type_path(&reference.elem),
        Type::Path(named) => Some(named.path.segments.iter().map(|segment| segment.ident.to_string()).collect()),
        _ => None,
    }
}

fn flatten(tree: &UseTree, prefix: Path, uses: &mut Vec<(String, Path)>) {
    let with = |name: &syn::Ident| [&prefix[..], &[name.to_string()]].concat();
    match tree {
        UseTree::Path(step) => flatten(&step.tree, with(&step.ident), uses),
        UseTree::Name(it) if it.ident == "self" => {
            uses.extend(prefix.last().map(|name| (name.clone(), prefix.clone())))
        }
        UseTree::Name(it) => uses.push((it.ident.to_string(), with(&it.ident))),
        UseTree::Rename(it) => uses.push((it.rename.to_string(), with(&it.ident))),
        UseTree::Glob(_) => uses.push(("*".into(), prefix)),
        UseTree::Group(group) => group.items.iter().for_each(|tree| flatten(tree, prefix.clone(), uses)),
    }
}

/// Goes by tokens, so as to see into macros as well.
fn find_paths(tokens: TokenStream, paths: &mut Vec<Path>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is = |at: usize, sign: char| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == sign);
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        at += 1;
        match token {
            TokenTree::Group(group) => find_paths(group.stream(), paths),
            TokenTree::Ident(word) if word == "use" && !is(at, '<') => {
                let end = (at..tokens.len()).find(|at| is(*at, ';')).unwrap_or(tokens.len());
                let mut uses = Vec::new();
                if let Ok(tree) = syn::parse2(tokens[at..end].iter().cloned().collect()) {
                    flatten(&tree, Path::new(), &mut uses);
                }
                paths.extend(uses.into_iter().map(|(_, path)| path));
                at = end;
            }
            TokenTree::Ident(first) => {
                let mut path = vec![first.to_string()];
                while let (true, Some(TokenTree::Ident(next))) = (is(at, ':') && is(at + 1, ':'), tokens.get(at + 2)) {
                    path.push(next.to_string());
                    at += 3;
                }
                paths.extend((path.len() > 1).then_some(path));
            }
            _ => {}
        }
    }
}
