//! Writes a new PDF of some pages, with only the objects that they use.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Object, ObjectId, dictionary};
use memchr::memmem;

use super::{MAX_PAGE_BYTES, Page, PdfError};

const INHERITED: [&str; 4] = ["Resources", "MediaBox", "CropBox", "Rotate"];
/// What a page needs beside those in order to be drawn.
const OWN: [&str; 4] = ["Contents", "Annots", "Group", "UserUnit"];

pub(super) fn of(file: &Document, pages: &[Page]) -> Result<Vec<u8>, PdfError> {
    let new = Document::with_version("1.7");
    let mut copier = Copier { file, new, ids: HashMap::new(), waiting: Vec::new() };
    let (tree, mut kids) = (copier.new.new_object_id(), Vec::new());
    for page in pages {
        let mut copy = standalone_page(file, *page);
        copier.renumber_all(&mut copy);
        copy.set("Parent", tree);
        kids.push(Object::from(copier.new.add_object(copy)));
    }
    let mut catalog = dictionary! {"Type" => "Catalog"};
    // Without it, layers that are hidden would show.
    if let Ok(layers) = file.catalog().and_then(|catalog| catalog.get(b"OCProperties")) {
        catalog.set("OCProperties", layers.clone());
    }
    copier.renumber_all(&mut catalog);
    catalog.set("Pages", tree);
    while let Some((old, id)) = copier.waiting.pop() {
        let mut object = file.objects.get(&old).cloned().unwrap_or(Object::Null);
        copier.renumber(&mut object);
        copier.new.objects.insert(id, object);
    }

    let (mut new, mut bytes) = (copier.new, Vec::new());
    let node = dictionary! {"Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids};
    new.objects.insert(tree, node.into());
    let root = new.add_object(catalog);
    new.trailer.set("Root", root);
    new.save_to(&mut bytes).map_err(PdfError::damaged)?;
    Ok(bytes)
}

fn standalone_page(file: &Document, page: Page) -> Dictionary {
    let letter: Vec<Object> = vec![0.into(), 0.into(), 612.into(), 792.into()];
    let mut copy = dictionary! {"Type" => "Page", "MediaBox" => letter};
    let own = |key: &str| file.get_dictionary(page.id).ok()?.get(key.as_bytes()).ok();
    let inherited = INHERITED.map(|key| (key, page.inherited(file, key.as_bytes())));
    for (key, value) in inherited.into_iter().chain(OWN.map(|key| (key, own(key)))) {
        if let Some(value) = value {
            copy.set(key, value.clone());
        }
    }
    if let Ok(Object::Dictionary(resources)) = copy.get_mut(b"Resources")
        && let Some(drawn) = drawn_objects(file, page, resources)
    {
        resources.set("XObject", drawn);
    }
    copy
}

/// Some programs list every picture of a file for each of its pages. `None` if it is not certain
/// which of them this page draws.
fn drawn_objects(file: &Document, page: Page, resources: &Dictionary) -> Option<Dictionary> {
    const MAX_SEARCHES: usize = 5_000;
    let listed = super::dictionary(file, resources, b"XObject")?;
    let content = file.get_page_content_with_limit(page.id, MAX_PAGE_BYTES).ok()?;
    if listed.len() > MAX_SEARCHES {
        return None;
    }
    let mut drawn = Dictionary::new();
    for (name, object) in listed {
        let written = [b"/", &name[..]].concat();
        let ends =
            |at: usize| !content.get(at + written.len()).is_some_and(u8::is_ascii_alphanumeric);
        let may_be_escaped =
            !name.iter().all(|it| it.is_ascii_alphanumeric() || b"._".contains(it));
        if !may_be_escaped && !memmem::find_iter(&content, &written).any(ends) {
            continue;
        }
        let entries = &listed.get_deref(name, file).and_then(Object::as_stream).ok()?.dict;
        // Such a form draws from the page's list.
        if entries.has(b"BBox") && !entries.has(b"Resources") {
            return None;
        }
        drawn.set(name.clone(), object.clone());
    }
    Some(drawn)
}

struct Copier<'a> {
    file: &'a Document,
    new: Document,
    ids: HashMap<ObjectId, ObjectId>,
    /// Objects that are referred to and not yet copied, by their old ids and their new ones.
    waiting: Vec<(ObjectId, ObjectId)>,
}

impl Copier<'_> {
    fn renumber(&mut self, object: &mut Object) {
        match object {
            Object::Array(items) => items.iter_mut().for_each(|item| self.renumber(item)),
            Object::Dictionary(entries) => self.renumber_all(entries),
            Object::Stream(stream) => self.renumber_all(&mut stream.dict),
            // A link to another page would bring the whole file along.
            Object::Reference(old) if self.is_of_page_tree(*old) => *object = Object::Null,
            Object::Reference(old) => {
                *old = *self.ids.entry(*old).or_insert_with(|| {
                    let id = self.new.new_object_id();
                    self.waiting.push((*old, id));
                    id
                });
            }
            _ => {}
        }
    }

    fn renumber_all(&mut self, entries: &mut Dictionary) {
        entries.iter_mut().for_each(|(_, value)| self.renumber(value));
    }

    fn is_of_page_tree(&self, id: ObjectId) -> bool {
        let kind = self.file.get_dictionary(id).and_then(Dictionary::get_type);
        matches!(kind, Ok(b"Page" | b"Pages" | b"Catalog"))
    }
}
