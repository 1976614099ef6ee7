//! What a provider can do by itself, if asked: hold a reply or a call to a schema, and search the
//! web. What it cannot is left out with a warning, as the loop's own checks hold either way.

use harness_core::Cost;
use harness_core::model::Request;
use serde_json::{Value, json};

use super::Target;
use super::schema::inline_references;
use super::strict::{Style, closed, complexity};
use crate::lock;
use crate::preset::Api;

/// Anthropic's limits for one request: on strict tools, and on their optional and union parameters.
const MOST_STRICT_TOOLS: usize = 20;
const MOST_COMPLEX: [usize; 2] = [24, 16];

impl Target {
    /// How often the model may search in this request, if it can and is to.
    pub(super) fn searches(&self, request: &Request) -> Option<u32> {
        let most = request.settings().web_searches.filter(|most| *most > 0)?;
        let obstacle = match self.preset.api {
            Api::Gemini if self.lacks_built_ins_beside_tools(request) => "not together with tools",
            Api::Anthropic | Api::Gemini | Api::Responses => return Some(most),
            Api::Chat if self.model.split(['-', '/', '_', ':']).any(|word| word == "search") => {
                return Some(most);
            }
            _ => "not over this format",
        };
        self.warn_once(request, format!("{} cannot search the web: {obstacle}", self.model));
        None
    }

    /// The request's output schema in the vendor's form, if it can be held to it.
    pub(super) fn output_schema(&self, request: &Request) -> Option<Value> {
        let schema = request.settings().output_schema.as_deref()?;
        let has_pdf =
            || request.messages().iter().flat_map(|it| it.documents()).any(|it| it.is_pdf());
        let adapted = match self.preset.api {
            Api::Anthropic if self.searches(request).is_some() => Err("not together with search"),
            Api::Gemini if self.lacks_built_ins_beside_tools(request) => {
                Err("not together with tools")
            }
            Api::Gemini => {
                let mut schema = schema.clone();
                inline_references(&mut schema);
                Ok(schema)
            }
            // Claude reads a PDF there with citations, which do not go with a schema.
            Api::Converse if self.model.contains("claude") && has_pdf() => {
                Err("not together with a PDF")
            }
            Api::Anthropic | Api::Converse => closed(schema, Style::Anthropic)
                .filter(|closed| is_within(complexity(closed), MOST_COMPLEX))
                .ok_or("it has a map, a value of any type, recursion or too many optional fields"),
            _ => closed(schema, Style::OpenAi)
                .ok_or("it is no object, or has a map, a value of any type or recursion"),
        };
        let warn = |why| {
            let warning = format!("{} is not held to the answer's schema: {why}", self.model);
            self.warn_once(request, warning + "; the answer is still checked")
        };
        adapted.map_err(warn).ok()
    }

    /// Adds the fields that ask for these.
    pub(super) fn add_native_fields(
        &self,
        fields: &mut Value,
        request: &Request,
        searches: Option<u32>,
    ) {
        if let Some(schema) = self.output_schema(request) {
            let named = json!({"name": "answer", "schema": schema, "strict": true});
            match self.preset.api {
                Api::Anthropic => {
                    fields["output_config"]["format"] =
                        json!({"type": "json_schema", "schema": schema})
                }
                Api::Converse => {
                    let named = json!({"name": "answer", "schema": schema.to_string()});
                    fields["outputConfig"]["textFormat"] =
                        json!({"type": "json_schema", "structure": {"jsonSchema": named}});
                }
                Api::Gemini => {
                    fields["generationConfig"]["responseMimeType"] = "application/json".into();
                    fields["generationConfig"]["responseJsonSchema"] = schema;
                }
                Api::Responses => {
                    fields["text"]["format"] = named;
                    fields["text"]["format"]["type"] = "json_schema".into();
                }
                Api::Chat => {
                    fields["response_format"] = json!({"type": "json_schema", "json_schema": named})
                }
            }
        }
        let has_tools = !request.tools().is_empty();
        match (self.preset.api, searches) {
            (Api::Responses, Some(most)) => fields["max_tool_calls"] = most.into(),
            (Api::Chat, Some(_)) => fields["web_search_options"] = json!({}),
            (Api::Gemini, Some(_)) if has_tools => {
                fields["toolConfig"]["includeServerSideToolInvocations"] = true.into()
            }
            _ => {}
        }
        // A forced call is held to its schema already.
        let is_free = fields["toolConfig"]["functionCallingConfig"].is_null();
        if self.preset.api == Api::Gemini && self.strict_tools && has_tools && is_free {
            fields["toolConfig"]["functionCallingConfig"] = json!({"mode": "VALIDATED"});
        }
    }

    pub(super) fn search_tool(&self, most: u32) -> Option<Value> {
        match self.preset.api {
            Api::Anthropic => {
                Some(json!({"type": "web_search_20250305", "name": "web_search", "max_uses": most}))
            }
            Api::Gemini => Some(json!({"googleSearch": {}})),
            Api::Responses => Some(json!({"type": "web_search"})),
            _ => None,
        }
    }

    /// Makes strict those of the declared tools that can be, in their order.
    pub(super) fn make_strict(&self, tools: &mut [Value]) {
        let (place, field, style) = match self.preset.api {
            Api::Anthropic => ("", "/input_schema", Style::Anthropic),
            Api::Converse => ("/toolSpec", "/inputSchema/json", Style::Anthropic),
            Api::Responses => ("", "/parameters", Style::OpenAi),
            Api::Chat => ("/function", "/parameters", Style::OpenAi),
            _ => return,
        };
        // Half is left to an output schema, which counts towards the same limits and may come
        // later.
        let (mut count, mut used, most) = (0, [0, 0], MOST_COMPLEX.map(|most| most / 2));
        for tool in tools.iter_mut().filter_map(|tool| tool.pointer_mut(place)) {
            let Some(declared) = tool.pointer_mut(field) else { continue };
            let Some(schema) = closed(declared, style) else { continue };
            let [optional, unions] = complexity(&schema);
            let with_it = [used[0] + optional, used[1] + unions];
            if style == Style::OpenAi || (count < MOST_STRICT_TOOLS && is_within(with_it, most)) {
                (count, used, *declared) = (count + 1, with_it, schema);
                tool["strict"] = true.into();
            }
        }
    }

    /// Before Gemini 3, functions go with neither a schema nor search.
    fn lacks_built_ins_beside_tools(&self, request: &Request) -> bool {
        !request.tools().is_empty() && self.is_before_gemini_3()
    }

    pub(super) fn is_before_gemini_3(&self) -> bool {
        ["gemini-1", "gemini-2"].iter().any(|old| self.model.contains(old))
    }

    /// The vendors' list price for one search.
    pub(crate) fn search_fee(&self) -> Cost {
        Cost::from_usd(match self.preset.api {
            Api::Gemini if self.is_before_gemini_3() => 0.035,
            Api::Gemini => 0.014,
            _ => 0.01,
        })
    }

    fn warn_once(&self, request: &Request, warning: String) {
        #[derive(Default)]
        struct Warned(std::sync::Mutex<Vec<String>>);
        let warned = request.run().session().live::<Warned>();
        let mut warned = lock(&warned.0);
        if !warned.contains(&warning) {
            warned.push(warning.clone());
            request.run().warn(warning);
        }
    }
}

fn is_within(used: [usize; 2], most: [usize; 2]) -> bool {
    used[0] <= most[0] && used[1] <= most[1]
}
