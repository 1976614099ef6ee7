//! What differs between vendors, as data.

use std::time::Duration;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Anthropic,
    Chat,
    Converse,
    Gemini,
    Responses,
}

/// A cloud that resells models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

/// The ids that a server accepts for calls.
#[derive(Clone, Copy, Debug)]
pub(crate) enum IdStyle {
    /// Letters, digits, `_` and `-`, up to this many.
    UpTo(usize),
    NineAlphanumeric,
}

/// One provider.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preset {
    pub name: &'static str,
    pub api: Api,
    pub cloud: Option<Cloud>,
    /// For a cloud, only an example.
    pub base_url: &'static str,
    /// The first that is set wins. The last is the one that users are told to set.
    pub key_variables: &'static [&'static str],
    pub key_headers: &'static [KeyHeader],
    pub needs_key: bool,
    pub ids: IdStyle,
    pub cache_key: CacheKey,
    /// How long an unused cache lasts, where the vendor states it.
    pub cache_life: Option<Duration>,
    /// Whether it sells service tiers.
    pub has_tiers: bool,
    pub chat: ChatQuirks,
}

/// A header that holds the key, and what goes before the key in it.
pub(crate) type KeyHeader = (&'static str, &'static str);

pub(crate) const BEARER: KeyHeader = ("authorization", "Bearer ");

/// How a server is told whose cache to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheKey {
    /// It cannot be, so a scope goes into the prompt.
    None,
    /// `prompt_cache_key` steers requests to a cache but does not wall it off, so a scope goes
    /// into the prompt as well.
    Routing,
    /// `cache_salt` walls a cache off.
    Salt,
}

/// How a server bends Chat Completions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChatQuirks {
    pub max_tokens_field: &'static str,
    pub max_temperature: f64,
    pub effort: EffortField,
    /// If any are listed, the only families that it takes an effort for.
    pub effort_only_for: &'static [&'static str],
    /// It drops the reasoning that is sent back, unless told not to.
    pub clears_thinking: bool,
    /// The models that are silent while they write a call, unless asked for `tool_stream`.
    pub holds_calls_of: &'static [&'static str],
    /// Usage must be asked for with `stream_options`.
    pub asks_for_usage: bool,
    /// Whatever the model, every assistant message needs `reasoning_content`, if only an empty one.
    pub needs_reasoning: bool,
    /// The user and the model may have to speak in turn, where calls and results count for neither.
    pub alternates: bool,
    /// Where they must, a note joins the result before it, and needs no filler from the model.
    pub notes_join_results: bool,
    /// It carries signatures in `reasoning_details`.
    pub reasoning_details: bool,
    /// It passes `cache_control` on to Anthropic's models.
    pub relays_cache_control: bool,
    /// Its usage says what the request cost, in dollars.
    pub reports_cost: bool,
}

/// How a Chat Completions server is told how hard to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EffortField {
    /// `reasoning_effort: LEVEL`
    Flat,
    /// `reasoning: {effort: LEVEL}`
    Nested,
    /// `thinking: {type: enabled | disabled}`, and the flat level while it is on.
    SwitchAndFlat,
    None,
}

const CHAT: ChatQuirks = ChatQuirks {
    max_tokens_field: "max_tokens",
    max_temperature: f64::INFINITY,
    effort: EffortField::Flat,
    effort_only_for: &[],
    clears_thinking: false,
    holds_calls_of: &[],
    asks_for_usage: true,
    needs_reasoning: false,
    alternates: true,
    notes_join_results: true,
    reasoning_details: false,
    relays_cache_control: false,
    reports_cost: false,
};

const fn hosted(
    name: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> Preset {
    Preset {
        name,
        api: Api::Chat,
        cloud: None,
        base_url,
        key_variables,
        key_headers: &[BEARER],
        needs_key: true,
        ids: IdStyle::UpTo(40),
        cache_key: CacheKey::None,
        cache_life: None,
        has_tiers: false,
        chat: CHAT,
    }
}

const fn local(
    name: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> Preset {
    Preset { needs_key: false, ..hosted(name, base_url, key_variables) }
}

const OPENAI_URL: &str = "https://api.openai.com/v1";

const AZURE: Preset = Preset {
    cloud: Some(Cloud::Azure),
    key_headers: &[("api-key", "")],
    cache_life: Some(Duration::from_mins(30)),
    has_tiers: true,
    ..hosted("azure", "https://RESOURCE.services.ai.azure.com", &["AZURE_OPENAI_API_KEY"])
};

const TAKE_ANY_ORDER: &[&str] =
    &["api.deepseek.com", "api.z.ai", "open.bigmodel.cn", "api.groq.com", "api.moonshot.ai"];

static PRESETS: &[Preset] = &[
    Preset {
        api: Api::Anthropic,
        // Some compatible servers read only the one, and some only the other.
        key_headers: &[BEARER, ("x-api-key", "")],
        cache_life: Some(Duration::from_mins(5)),
        ids: IdStyle::UpTo(64),
        ..hosted("anthropic", "https://api.anthropic.com", &["ANTHROPIC_API_KEY"])
    },
    Preset {
        api: Api::Responses,
        cache_life: Some(Duration::from_mins(30)),
        ids: IdStyle::UpTo(64),
        cache_key: CacheKey::Routing,
        has_tiers: true,
        ..hosted("openai", OPENAI_URL, &["OPENAI_API_KEY"])
    },
    Preset { has_tiers: true, ..hosted("openai-chat", OPENAI_URL, &["OPENAI_API_KEY"]) },
    Preset {
        api: Api::Gemini,
        key_headers: &[("x-goog-api-key", "")],
        has_tiers: true,
        ..hosted(
            "gemini",
            "https://generativelanguage.googleapis.com",
            &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        )
    },
    Preset {
        chat: ChatQuirks { effort: EffortField::SwitchAndFlat, needs_reasoning: true, ..CHAT },
        ..hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
    },
    Preset {
        chat: ChatQuirks {
            max_temperature: 1.0,
            effort: EffortField::SwitchAndFlat,
            clears_thinking: true,
            holds_calls_of: &[
                "glm-4.6", "glm-4.7", "glm-5", "glm-5.1", "glm-5.2", "glm-5.3", "glm-5.4",
            ],
            ..CHAT
        },
        ..hosted("glm", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"])
    },
    Preset {
        chat: ChatQuirks { effort: EffortField::None, ..CHAT },
        ..hosted("hunyuan", "https://api.hunyuan.cloud.tencent.com/v1", &["HUNYUAN_API_KEY"])
    },
    Preset {
        chat: ChatQuirks {
            effort: EffortField::Nested,
            reasoning_details: true,
            relays_cache_control: true,
            reports_cost: true,
            ..CHAT
        },
        ..hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
    },
    Preset {
        chat: ChatQuirks { effort_only_for: &["gpt-oss", "qwen3-8-"], ..CHAT },
        ..hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
    },
    Preset {
        ids: IdStyle::NineAlphanumeric,
        cache_key: CacheKey::Routing,
        chat: ChatQuirks {
            effort: EffortField::None,
            asks_for_usage: false,
            notes_join_results: false,
            ..CHAT
        },
        ..hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
    },
    Preset {
        api: Api::Converse,
        cloud: Some(Cloud::Bedrock),
        cache_life: Some(Duration::from_mins(5)),
        ids: IdStyle::UpTo(64),
        has_tiers: true,
        ..hosted(
            "bedrock",
            "https://bedrock-runtime.us-east-1.amazonaws.com",
            &["AWS_BEARER_TOKEN_BEDROCK"],
        )
    },
    Preset {
        api: Api::Gemini,
        cloud: Some(Cloud::Vertex),
        has_tiers: true,
        ..hosted("vertex", "https://aiplatform.googleapis.com", &[])
    },
    Preset { api: Api::Responses, ids: IdStyle::UpTo(64), cache_key: CacheKey::Routing, ..AZURE },
    Preset {
        name: "azure-chat",
        chat: ChatQuirks { max_tokens_field: "max_completion_tokens", ..CHAT },
        ..AZURE
    },
    local("ollama", "http://localhost:11434/v1", &["OLLAMA_API_KEY"]),
    local("llama.cpp", "http://localhost:8080/v1", &["LLAMA_API_KEY"]),
    Preset {
        cache_key: CacheKey::Salt,
        ..local("vllm", "http://localhost:8000/v1", &["VLLM_API_KEY"])
    },
];

pub(crate) fn find(provider: &str) -> Option<Preset> {
    PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(provider)).copied()
}

pub(crate) fn names() -> String {
    PRESETS.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ")
}

impl Preset {
    /// Vertex and Azure serve Claude in Anthropic's own format, with no tiers.
    pub(crate) fn for_model(self, model: &str) -> Self {
        let is_claude = model.to_ascii_lowercase().contains("claude");
        let key_headers = match self.cloud {
            Some(Cloud::Azure) if is_claude => &[("x-api-key", "")],
            Some(Cloud::Vertex) if is_claude => self.key_headers,
            _ => return self,
        };
        Self {
            api: Api::Anthropic,
            key_headers,
            ids: IdStyle::UpTo(64),
            cache_key: CacheKey::None,
            cache_life: Some(Duration::from_mins(5)),
            has_tiers: false,
            ..self
        }
    }

    /// The preset with the quirks of the server at `host`.
    pub(crate) fn at_host(mut self, host: &str) -> Self {
        // OpenAI's own Chat Completions has fields that compatible servers ignore or refuse.
        let is_openai = host == "api.openai.com" || host.ends_with(".openai.azure.com");
        if self.api == Api::Chat && is_openai {
            self.chat.max_tokens_field = "max_completion_tokens";
            self.cache_key = CacheKey::Routing;
        }
        // Any other server may apply a model's own chat template, and some of those insist on
        // turns.
        if is_openai || TAKE_ANY_ORDER.contains(&host) {
            self.chat.alternates = false;
        }
        self.chat.reasoning_details |= host == "openrouter.ai";
        // Anthropic's SDK sends these the one header, and Bedrock refuses a request with both.
        let is_aws = host.ends_with(".api.aws") || host.ends_with(".amazonaws.com");
        if self.name == "anthropic" && (host == "api.anthropic.com" || is_aws) {
            self.key_headers = &[BEARER];
        }
        // The mainland service has keys of its own.
        if self.name == "glm" && host == "open.bigmodel.cn" {
            self.key_variables = &["ZHIPUAI_API_KEY", "ZAI_API_KEY"];
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_inherits_a_presets_key() {
        let at_each_host = |preset: &Preset| [*preset, preset.at_host("open.bigmodel.cn")];
        for name in PRESETS.iter().flat_map(at_each_host).flat_map(|preset| preset.key_variables) {
            assert!(harness_core::__private::PROVIDER_KEYS.contains(name), "{name}");
        }
    }

    /// No loopback server can stand at these hosts.
    #[test]
    fn a_vendors_own_host_gets_its_own_keys_and_fields() {
        let at = |provider, host| find(provider).unwrap().at_host(host);
        for host in ["api.anthropic.com", "bedrock-mantle.us-east-1.api.aws"] {
            assert_eq!(at("anthropic", host).key_headers, [BEARER]);
        }
        assert_eq!(at("openai-chat", "a.openai.azure.com").cache_key, CacheKey::Routing);
        assert_eq!(at("anthropic", "a.openai.azure.com").cache_key, CacheKey::None);
        assert!(!at("openai-chat", "api.deepseek.com").chat.alternates);
        assert!(at("mistral", "api.mistral.ai").chat.alternates);
        assert_eq!(at("glm", "api.z.ai").key_variables, ["ZAI_API_KEY"]);
        assert!(at("glm", "open.bigmodel.cn").key_variables.contains(&"ZHIPUAI_API_KEY"));
    }
}
