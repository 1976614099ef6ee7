//! What differs between vendors and between their models, as data.

use crate::wire::IdStyle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Anthropic,
    Chat,
    Gemini,
    Responses,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Preset {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    /// The first is the one that messages name.
    pub key_variables: &'static [&'static str],
    pub needs_key: bool,
    pub ids: IdStyle,
    pub cache_key: CacheKey,
    pub chat: ChatQuirks,
}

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
    pub effort: EffortField,
    /// Usage must be asked for with `stream_options`.
    pub asks_for_usage: bool,
    /// Every assistant message needs `reasoning_content`, if only an empty one.
    pub needs_reasoning: bool,
    /// A user message cannot follow a tool's result.
    pub needs_reply_after_results: bool,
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
    /// `thinking: {type: enabled | disabled}`
    Switch,
    /// The switch, and the level while it is on.
    SwitchAndFlat,
    None,
}

const CHAT: ChatQuirks = ChatQuirks {
    max_tokens_field: "max_tokens",
    effort: EffortField::Flat,
    asks_for_usage: true,
    needs_reasoning: false,
    needs_reply_after_results: false,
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
        base_url,
        key_variables,
        needs_key: true,
        ids: IdStyle::UpTo(40),
        cache_key: CacheKey::None,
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

static PRESETS: &[Preset] = &[
    Preset {
        api: Api::Anthropic,
        ids: IdStyle::UpTo(64),
        ..hosted("anthropic", "https://api.anthropic.com", &["ANTHROPIC_API_KEY"])
    },
    Preset {
        api: Api::Responses,
        ids: IdStyle::UpTo(64),
        cache_key: CacheKey::Routing,
        ..hosted("openai", OPENAI_URL, &["OPENAI_API_KEY"])
    },
    hosted("openai-chat", OPENAI_URL, &["OPENAI_API_KEY"]),
    Preset {
        api: Api::Gemini,
        ..hosted(
            "gemini",
            "https://generativelanguage.googleapis.com",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        )
    },
    Preset {
        chat: ChatQuirks { effort: EffortField::SwitchAndFlat, needs_reasoning: true, ..CHAT },
        ..hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
    },
    Preset {
        chat: ChatQuirks { effort: EffortField::Switch, ..CHAT },
        ..hosted("glm", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "ZHIPUAI_API_KEY"])
    },
    Preset {
        chat: ChatQuirks { effort: EffortField::None, ..CHAT },
        ..hosted("hunyuan", "https://api.hunyuan.cloud.tencent.com/v1", &["HUNYUAN_API_KEY"])
    },
    Preset {
        chat: ChatQuirks {
            effort: EffortField::Nested,
            relays_cache_control: true,
            reports_cost: true,
            ..CHAT
        },
        ..hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
    },
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    Preset {
        ids: IdStyle::NineAlphanumeric,
        chat: ChatQuirks {
            effort: EffortField::None,
            asks_for_usage: false,
            needs_reply_after_results: true,
            ..CHAT
        },
        ..hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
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
    /// OpenAI's own Chat Completions has fields that compatible servers ignore or refuse.
    pub(crate) fn at_host(mut self, host: &str) -> Self {
        if host == "api.openai.com" || host.ends_with(".openai.azure.com") {
            self.chat.max_tokens_field = "max_completion_tokens";
            self.cache_key = CacheKey::Routing;
        }
        self
    }
}

/// What a model accepts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub thinking: Thinking,
    /// Its names for the five levels of effort, from off to the most.
    pub levels: [&'static str; 5],
    /// It takes a temperature and `top_p`.
    pub sampling: bool,
    /// It can be made to call a tool.
    pub forced_calls: bool,
    /// Over Chat Completions, its reasoning is counted in the total and not in the output.
    pub reasoning_only_in_total: bool,
}

/// How a model is told how hard to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thinking {
    Level,
    /// By a number of tokens, which is this many for "off".
    Budget(u64),
    Never,
}

const ANY: Traits = Traits {
    thinking: Thinking::Level,
    levels: ["none", "low", "medium", "high", "high"],
    sampling: true,
    forced_calls: true,
    reasoning_only_in_total: false,
};
const PLAIN: Traits = Traits { thinking: Thinking::Never, ..ANY };
const BUDGET: Traits = Traits { thinking: Thinking::Budget(0), ..ANY };
const CLAUDE: Traits =
    Traits { levels: ["low", "low", "medium", "high", "max"], sampling: false, ..ANY };
const GPT: Traits =
    Traits { levels: ["none", "low", "medium", "high", "xhigh"], sampling: false, ..ANY };
const ALWAYS_THINKS: Traits = Traits { levels: ["low", "low", "medium", "high", "high"], ..ANY };

const GEMINI: Traits = Traits { reasoning_only_in_total: true, ..ALWAYS_THINKS };

/// By the start of a model's name, with dashes for dots and `$` for its end. The first match wins.
/// The last row for each vendor stands for its newest models, and so for tomorrow's too.
static FAMILIES: &[(&[&str], Traits)] = &[
    (&["claude-3-7"], BUDGET),
    (&["claude-3"], PLAIN),
    (&["claude-opus-4-6", "claude-sonnet-4-6"], Traits { sampling: true, ..CLAUDE }),
    (&["claude-opus-4-7", "claude-opus-4-8", "claude-haiku-5"], CLAUDE),
    (&["claude-opus-4", "claude-sonnet-4", "claude-haiku-4"], BUDGET),
    (&["claude-"], Traits { forced_calls: false, ..CLAUDE }),
    (&["gpt-3", "gpt-4", "chatgpt-", "gpt-5-chat"], PLAIN),
    (&["gpt-oss"], ALWAYS_THINKS),
    (
        &["o1", "o3", "o4", "gpt-5-m", "gpt-5-n", "gpt-5-c", "gpt-5-20", "gpt-5$"],
        Traits { sampling: false, ..ALWAYS_THINKS },
    ),
    (&["gpt-5-1"], Traits { sampling: false, ..ANY }),
    (&["gpt-"], GPT),
    (&["gemini-1", "gemini-2-0", "gemma"], PLAIN),
    (&["gemini-2-5-pro"], Traits { thinking: Thinking::Budget(128), ..GEMINI }),
    (&["gemini-2-5"], Traits { reasoning_only_in_total: true, ..BUDGET }),
    (&["gemini-3-pro"], Traits { levels: ["low", "low", "high", "high", "high"], ..GEMINI }),
    (&["gemini-"], GEMINI),
    (
        &["deepseek-"],
        Traits { levels: ["none", "low", "high", "high", "max"], forced_calls: false, ..ANY },
    ),
];

impl Traits {
    pub(crate) fn of(model: &str) -> Self {
        let name = format!("{}$", model.rsplit('/').next().unwrap_or(model).replace('.', "-"));
        let family = |(starts, _): &&(&[&str], _)| starts.iter().any(|s| name.starts_with(s));
        FAMILIES.iter().find(family).map_or(ANY, |(_, traits)| *traits)
    }
}
