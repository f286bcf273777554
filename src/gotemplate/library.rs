//! The templates that can be called by name.

use std::sync::Arc;

use foldhash::HashMap;

use super::syntax::{File, Template};
use super::text::Str;

#[derive(Debug)]
pub(crate) struct Entry {
    pub name: Str,
    /// The file that defines it, for errors.
    pub file: Arc<str>,
    pub template: Arc<Template>,
}

#[derive(Debug, Default)]
pub(crate) struct Library(HashMap<Str, Arc<Entry>>);

impl Library {
    /// Adds a file under its path, and all that it defines. A later definition replaces an earlier, unless it is blank.
    pub fn add(&mut self, path: &Arc<str>, file: &File) {
        let body = (Str::new(&**path), file.body.clone());
        for (name, template) in file.definitions.iter().cloned().chain([body]) {
            if !template.is_blank() || !self.0.contains_key(&name) {
                self.0.insert(name.clone(), Arc::new(Entry { name, file: path.clone(), template }));
            }
        }
    }

    pub fn get(&self, name: &[u8]) -> Option<&Arc<Entry>> {
        self.0.get(name)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.0.values()
    }
}
