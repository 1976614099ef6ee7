//! Call ids and tool names, made to fit what a server accepts. The same history always gives the
//! same ones, so a cached prefix survives a restart.

use std::borrow::Cow;
use std::collections::HashSet;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::preset::IdStyle;

impl IdStyle {
    fn fits(self, id: &str) -> bool {
        match self {
            Self::UpTo(longest) => (1..=longest).contains(&id.len()) && id.chars().all(is_plain),
            Self::NineAlphanumeric => {
                id.len() == 9 && id.bytes().all(|b| b.is_ascii_alphanumeric())
            }
        }
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Gives each call in a conversation an id of its own.
#[derive(Default)]
pub(super) struct CallIds {
    used: HashSet<u64>,
    /// The replaced ids whose results are still to come, each with its replacement.
    replaced: Vec<(String, String)>,
}

impl CallIds {
    pub(super) fn call<'a>(&mut self, id: &'a str, style: IdStyle) -> Cow<'a, str> {
        if style.fits(id) && self.used.insert(xxh3_64(id.as_bytes())) {
            return id.into();
        }
        let mut seed = self.used.len() as u64;
        loop {
            let fresh = format!("c{:08x}", xxh3_64_with_seed(id.as_bytes(), seed) as u32);
            if self.used.insert(xxh3_64(fresh.as_bytes())) {
                self.replaced.push((id.to_owned(), fresh.clone()));
                return fresh.into();
            }
            seed += 1;
        }
    }

    pub(super) fn result<'a>(&mut self, id: &'a str) -> Cow<'a, str> {
        match self.replaced.iter().position(|(original, _)| original == id) {
            Some(at) => self.replaced.remove(at).1.into(),
            None => id.into(),
        }
    }
}

/// A name that every format accepts. History can hold any name that a model made up.
pub(super) fn tool_name(name: &str) -> Cow<'_, str> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && IdStyle::UpTo(64).fits(name) {
        return name.into();
    }
    let lead = if starts_well { "" } else { "_" };
    format!("{lead}{}", stand_in(name)).into()
}

/// What stands for a property's name, if Anthropic would refuse that.
pub(super) fn property_name(name: &str) -> Option<String> {
    let fits = (1..=64).contains(&name.len()) && name.chars().all(|c| is_plain(c) || c == '.');
    (!fits).then(|| stand_in(name))
}

fn stand_in(name: &str) -> String {
    let kept: String = name.chars().take(54).map(|c| if is_plain(c) { c } else { '_' }).collect();
    format!("{kept}_{:08x}", xxh3_64(name.as_bytes()) as u32)
}
