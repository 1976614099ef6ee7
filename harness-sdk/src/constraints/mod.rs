//! Guards that read the project's code: layers, patterns and reuse.
//!
//! They keep an `index` of the project, and a `tracker` compares what it breaks with what it broke
//! before the run. So they need no snapshots, and it does not matter which tool or command made a
//! change. The price is a read of the whole project before a run's first change, and another when
//! it stops. `hook` decides when they look, and `settings` reads them from JSON.

#[cfg(any(feature = "languages", feature = "c-languages"))]
mod file;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod hook;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod index;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod moves;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod reuse;
#[cfg(any(feature = "languages", feature = "c-languages"))]
pub(crate) mod rules;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod scan;
mod settings;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod tracker;
#[cfg(not(any(feature = "languages", feature = "c-languages")))]
mod unsupported;
#[cfg(any(feature = "languages", feature = "c-languages"))]
mod violations;

use harness_code::__private::{Forbidden, LayerRules, PatternRule};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[cfg(not(any(feature = "languages", feature = "c-languages")))]
pub(crate) use unsupported::{ConstraintsHook, check};
#[cfg(any(feature = "languages", feature = "c-languages"))]
pub(crate) use {hook::ConstraintsHook, rules::check};

use crate::settings::Settings;
use crate::{CodingAgent, Error, Project};

/// Rules for a project's code: what may import what, and what may not be written. The model is told
/// in the result of the call that breaks one, and the run is not done until that is mended. What the
/// project broke before the run is left alone.
///
/// Give them to [`CodingAgent::constraints`] or, for one task, to [`Task::value`](crate::Task::value).
/// Globs start at the project's root.
///
/// ```
/// let constraints = harness_sdk::Constraints::new()
///     .layers(["app/web/**", "app/domain/**", "app/store/**"])
///     .forbid_import("app/domain/**", "requests", "Go through app/store/http.py.")
///     .forbid_pattern("app/**", "print($$$)", "Use the logger.");
/// let agent = harness_sdk::coding_agent(".").constraints(constraints);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Constraints {
    spec: Spec,
    /// The keys that are `false`, and so switch off what these are laid over.
    switched_off: Vec<&'static str>,
}

/// The rules as plain data, which is how a session keeps them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    layers: Vec<LayerRules>,
    cycles: bool,
    patterns: Vec<PatternRule>,
    reuse: bool,
}

impl Constraints {
    /// Starts with no rule.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists layers, the top one first. Each may import those below it, and none above. This also
    /// [forbids new cycles](Self::forbid_cycles).
    pub fn layers(mut self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let order = globs.into_iter().map(|glob| vec![glob.into()]).collect();
        self.spec.layers.push(LayerRules { order, ..LayerRules::default() });
        self.forbid_cycles(true)
    }

    /// Sets whether these rules keep a run from making files import each other in a ring.
    pub fn forbid_cycles(mut self, forbid: bool) -> Self {
        self.spec.cycles = forbid;
        self
    }

    /// Keeps the files that match `from` from importing a module, named as imports write it, or the
    /// project's files that match a glob. `cure` tells the model what to do instead.
    pub fn forbid_import(
        mut self,
        from: impl Into<String>,
        import: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        let rule = Forbidden {
            from: vec![from.into()],
            import: vec![import.into()],
            message: cure.into(),
        };
        self.spec.layers.push(LayerRules { forbid: vec![rule], ..LayerRules::default() });
        self
    }

    /// Keeps code that matches an ast-grep pattern out of the files that match `paths`. For a rule
    /// of several parts, see [`from_json`](Self::from_json).
    pub fn forbid_pattern(
        mut self,
        paths: impl Into<String>,
        pattern: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        self.spec.patterns.push(PatternRule {
            matcher: json!({"rule": {"pattern": pattern.into()}}),
            message: cure.into(),
            paths: vec![paths.into()],
            ..PatternRule::default()
        });
        self
    }

    /// Sets whether a new function that copies, or nearly copies, one that exists is pointed to it.
    /// This is advice: the run may end with the copy in place.
    pub fn reuse(mut self, reuse: bool) -> Self {
        self.spec.reuse = reuse;
        self
    }

    fn merge(mut self, later: Self) -> Self {
        for key in &later.switched_off {
            match *key {
                "layers" => (self.spec.layers, self.spec.cycles) = (Vec::new(), false),
                "patterns" => self.spec.patterns.clear(),
                _ => self.spec.reuse = false,
            }
        }
        self.switched_off.extend(later.switched_off);
        Self { spec: self.spec.and(later.spec), ..self }
    }

    /// Those of the settings, with `self` laid over all but the managed ones.
    pub(crate) fn over_settings(&self, settings: &Settings) -> Self {
        let of = |layer: &crate::settings::Layer| layer.constraints.clone();
        let all = settings.layers.iter().map(of).chain([self.clone()]);
        all.chain(settings.managed.iter().map(of)).fold(Self::new(), Self::merge)
    }
}

impl Spec {
    fn and(mut self, mut more: Self) -> Self {
        more.layers.retain(|rules| !self.layers.contains(rules));
        more.patterns.retain(|rule| !self.patterns.contains(rule));
        self.layers.extend(more.layers);
        self.patterns.extend(more.patterns);
        Self { cycles: self.cycles || more.cycles, reuse: self.reuse || more.reuse, ..self }
    }
}

impl CodingAgent {
    /// Adds rules for the project's code to those of the settings.
    pub fn constraints(mut self, constraints: Constraints) -> Self {
        self.constraints = self.constraints.merge(constraints);
        self
    }

    /// The rules for code that the agent would have, from its settings and from
    /// [`constraints`](Self::constraints). This needs no model, and blocks while it reads the settings.
    pub fn read_constraints(&self) -> Result<Constraints, Error> {
        let folder = self.folder.canonicalize().map_err(Error::folder(&self.folder))?;
        let project = self.home.as_ref().map(|home| Project::new(&folder, home)).transpose()?;
        let remembered = project.as_ref().and_then(Project::trusted_fingerprint);
        Ok(self.constraints.over_settings(&self.sources.read(&folder, remembered.as_deref())?))
    }
}
