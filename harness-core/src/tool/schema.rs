//! A type's JSON Schema, without the parts that cost tokens and tell a model nothing.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Value, json};

pub(crate) fn of_any<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(trim));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    schema.to_value()
}

/// For a tool's arguments, which are always an object.
pub(super) fn of<T: JsonSchema>() -> Value {
    let mut schema = Schema::try_from(of_any::<T>()).unwrap_or_default();
    if schema.get("type").is_none_or(|kind| kind == "null" || kind == "object") {
        schema.insert("type".into(), "object".into());
        schema.ensure_object().entry("properties").or_insert(json!({}));
    }
    schema.to_value()
}

fn trim(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let is_number = |format: &str| {
        ["int", "uint", "float", "double"].iter().any(|name| format.starts_with(name))
    };
    if schema.get("format").and_then(Value::as_str).is_some_and(is_number) {
        schema.remove("format");
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (_, property) in
        properties.iter_mut().filter(|(name, _)| !required.iter().any(|needed| needed == *name))
    {
        drop_null(property);
    }
}

/// An optional field can be left out, so it need not also offer `null`.
fn drop_null(property: &mut Value) {
    if let Some(kind) = property.get_mut("type")
        && let Some([only, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
    if let Some(Value::Array(choices)) = property.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}

/// Every name that a struct reads, with the aliases and the fields that its schema leaves out.
/// `None` for a type that may read any name, such as a map or a struct with a flattened field.
pub(super) fn fields_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut fields = None;
    T::deserialize(FieldNames(&mut fields)).err().and(fields)
}

/// Notes the names that a type asks for, and gives it nothing.
struct FieldNames<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("no value"))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(fields);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
