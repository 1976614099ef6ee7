//! The keys `layers`, `patterns` and `reuse` of a settings file's `guards`.

use harness_code::__private::{Forbidden, LayerRules, PatternRule};
use serde_json::{Map, Value, json};

use super::{Constraints, check};
use crate::Error;

const KEYS: [&str; 3] = ["layers", "patterns", "reuse"];

impl Constraints {
    /// Reads an object with the keys `layers` and `patterns`, as a settings file has them under
    /// `guards`. An unknown or malformed entry is an error that names it.
    pub fn from_json(guards: &Value) -> Result<Self, Error> {
        let read = Entry { name: "guards".into(), value: guards }.with_keys(&KEYS).map(drop);
        read.and_then(|()| Self::take_from(&mut guards.clone())).map_err(Error::Constraint)
    }

    /// Reads these keys, and leaves the other guards' in place.
    pub(crate) fn take_from(guards: &mut Value) -> Result<Self, String> {
        let mut read = Self::new();
        for key in KEYS {
            let value = guards.as_object_mut().and_then(|all| all.remove(key)).unwrap_or_default();
            let entry = Entry { name: format!("guards.{key}"), value: &value };
            match (key, &value) {
                (_, Value::Null) => {}
                (_, Value::Bool(false)) => read.switched_off.push(key),
                ("layers", _) => read.read_layers(&entry)?,
                ("patterns", _) => {
                    read.spec.patterns = entry.items().map(pattern).collect::<Result<_, _>>()?
                }
                _ => read.spec.reuse = entry.switch()?.unwrap_or_default(),
            }
        }
        check(&read).map(|()| read)
    }

    /// For a file that is not trusted: drops what it switches off, and names each.
    pub(crate) fn withhold_grants(&mut self) -> impl Iterator<Item = String> {
        self.switched_off.drain(..).map(|key| format!("{key} switched off"))
    }

    fn read_layers(&mut self, entry: &Entry<'_>) -> Result<(), String> {
        let rows =
            |order: &Entry<'_>| order.items().map(|row| row.texts()).collect::<Result<_, _>>();
        let (rules, cycles) = match entry.value {
            Value::Array(_) => (LayerRules { order: rows(entry)?, ..LayerRules::default() }, None),
            Value::Object(_) => {
                entry.with_keys(&["order", "forbid", "cycles", "exclude"])?;
                let forbid =
                    entry.get("forbid").items().map(forbidden).collect::<Result<_, _>>()?;
                let (order, exclude) = (rows(&entry.get("order"))?, entry.get("exclude").texts()?);
                (LayerRules { order, forbid, exclude }, entry.get("cycles").switch()?)
            }
            _ => return Err(entry.must("be a list of globs, the top layer first, or an object")),
        };
        self.spec.cycles = cycles.unwrap_or(!rules.order.is_empty());
        self.spec.layers.extend((rules != LayerRules::default()).then_some(rules));
        Ok(())
    }
}

fn forbidden(entry: Entry<'_>) -> Result<Forbidden, String> {
    entry.with_keys(&["from", "import", "message"])?;
    Ok(Forbidden {
        from: entry.get("from").texts()?,
        import: entry.get("import").texts()?,
        message: entry.get("message").text()?.unwrap_or_default(),
    })
}

fn pattern(entry: Entry<'_>) -> Result<PatternRule, String> {
    let keys =
        ["pattern", "rule", "constraints", "utils", "message", "paths", "exclude", "language"];
    let all = entry.with_keys(&keys)?;
    let mut matcher = match (all.get("pattern"), all.get("rule")) {
        (Some(pattern), None) => json!({"rule": {"pattern": pattern}}),
        (None, Some(rule)) => json!({"rule": rule}),
        _ => return Err(entry.must("have either a pattern or a rule")),
    };
    for (key, value) in ["constraints", "utils"].iter().filter_map(|key| all.get_key_value(*key)) {
        matcher[key] = value.clone();
    }
    Ok(PatternRule {
        matcher,
        message: entry.get("message").text()?.unwrap_or_default(),
        paths: entry.get("paths").texts()?,
        exclude: entry.get("exclude").texts()?,
        language: entry.get("language").text()?,
    })
}

/// A value, with what errors call it.
struct Entry<'a> {
    name: String,
    value: &'a Value,
}

impl<'a> Entry<'a> {
    fn must(&self, what: &str) -> String {
        format!("{} must {what}", self.name)
    }

    fn get(&self, key: &str) -> Self {
        Self { name: format!("{}.{key}", self.name), value: &self.value[key] }
    }

    fn with_keys(&self, known: &[&str]) -> Result<&'a Map<String, Value>, String> {
        let keys = known.join(", ");
        let all = self
            .value
            .as_object()
            .ok_or_else(|| self.must(&format!("be an object with {keys}")))?;
        match all.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(format!("{}.{key} is not an option; it has {keys}", self.name)),
            None => Ok(all),
        }
    }

    /// One value stands for a list of one.
    fn items(&self) -> impl Iterator<Item = Self> {
        let items = match self.value {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        items
            .iter()
            .enumerate()
            .map(|(at, value)| Self { name: format!("{}[{at}]", self.name), value })
    }

    fn text(&self) -> Result<Option<String>, String> {
        serde_json::from_value(self.value.clone()).map_err(|_| self.must("be a string"))
    }

    fn texts(&self) -> Result<Vec<String>, String> {
        self.items().map(|item| item.text()?.ok_or_else(|| item.must("be a string"))).collect()
    }

    fn switch(&self) -> Result<Option<bool>, String> {
        serde_json::from_value(self.value.clone()).map_err(|_| self.must("be true or false"))
    }
}
