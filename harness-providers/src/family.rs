//! What differs between models, as data.

use crate::preset::{Api, Preset};

/// What a model accepts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ModelTraits {
    pub thinking: Thinking,
    /// Its names for the five levels of effort, from off to the most.
    pub levels: [&'static str; 5],
    /// It takes a temperature and `top_p`.
    pub sampling: bool,
    /// It can be made to call a tool.
    pub forced_calls: bool,
    /// Over Chat Completions, its reasoning is counted in the total and not in the output.
    pub reasoning_only_in_total: bool,
    /// Over Responses, it caches only up to a breakpoint. Its system prompt must be a message to
    /// take one, and from GPT-6.2 to be cached at all: `instructions` go after the conversation.
    pub caches_at_breakpoints: bool,
    /// It writes an argument as a string if the argument's schema is a `$ref`.
    pub misreads_references: bool,
    /// It thinks unasked, and its notes between calls are thinking that is empty unless asked for.
    pub hides_notes: bool,
    /// It refuses a tool with a property whose name is not plain.
    pub plain_properties: bool,
    pub reasoning: Reasoning,
}

/// What a model needs of its earlier reasoning, whoever serves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reasoning {
    /// Nothing is known, so a signature is taken to be bound.
    Unknown,
    /// It may go back whatever came before it.
    Portable,
    /// Its signature holds only while all that came before it is unchanged.
    Bound,
    /// Every reply must bring its text back, or else this in its place.
    Required(&'static str),
    /// The first call of every reply must have a signature.
    SignedCalls,
}

/// How a model is told how hard to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thinking {
    Level,
    /// By a number of tokens, which is this many for "off".
    Budget(u64),
    /// Only on or off.
    Switch,
    Never,
}

const ANY: ModelTraits = ModelTraits {
    thinking: Thinking::Level,
    levels: ["none", "low", "medium", "high", "high"],
    sampling: true,
    forced_calls: true,
    reasoning_only_in_total: false,
    caches_at_breakpoints: false,
    misreads_references: false,
    hides_notes: false,
    plain_properties: false,
    reasoning: Reasoning::Unknown,
};
const PLAIN: ModelTraits = ModelTraits { thinking: Thinking::Never, ..ANY };
const BUDGET: ModelTraits = ModelTraits { thinking: Thinking::Budget(0), ..ANY };
const CLAUDE: ModelTraits =
    ModelTraits { levels: ["low", "low", "medium", "high", "max"], sampling: false, ..ANY };
const GPT: ModelTraits =
    ModelTraits { levels: ["none", "low", "medium", "high", "xhigh"], sampling: false, ..ANY };
const GPT_6: ModelTraits = ModelTraits {
    levels: ["low", "low", "medium", "high", "max"],
    caches_at_breakpoints: true,
    ..GPT
};
const ALWAYS_THINKS: ModelTraits =
    ModelTraits { levels: ["low", "low", "medium", "high", "high"], ..ANY };

const GEMINI: ModelTraits = ModelTraits { reasoning_only_in_total: true, ..ALWAYS_THINKS };

/// By the start of a model's name, with dashes for dots and `$` for its end. The first match wins.
/// The last row for each vendor stands for its newest models, and so for tomorrow's too.
static FAMILIES: &[(&[&str], ModelTraits)] = &[
    (&["claude-3-7"], BUDGET),
    (&["claude-3"], PLAIN),
    (&["claude-opus-4-6", "claude-sonnet-4-6"], ModelTraits { sampling: true, ..CLAUDE }),
    (&["claude-opus-4-7", "claude-opus-4-8"], CLAUDE),
    (&["claude-fable-5$", "claude-mythos-5$"], ModelTraits { hides_notes: true, ..CLAUDE }),
    (
        &["claude-opus-5$", "claude-sonnet-5$", "claude-haiku-5-5"],
        ModelTraits { levels: ["none", "low", "medium", "high", "max"], ..CLAUDE },
    ),
    (&["claude-opus-4", "claude-sonnet-4", "claude-haiku-4"], BUDGET),
    (&["claude-"], ModelTraits { forced_calls: false, hides_notes: true, ..CLAUDE }),
    (&["gpt-3", "gpt-4", "chatgpt-", "gpt-5-chat"], PLAIN),
    (&["gpt-oss"], ALWAYS_THINKS),
    (
        &["o1", "o3", "o4", "gpt-5-m", "gpt-5-n", "gpt-5-c", "gpt-5-20", "gpt-5$"],
        ModelTraits { sampling: false, ..ALWAYS_THINKS },
    ),
    (&["gpt-5-1"], ModelTraits { sampling: false, ..ANY }),
    (&["gpt-5-pro"], ModelTraits { levels: ["high"; 5], ..GPT }),
    (
        &["gpt-5-2-pro", "gpt-5-4-pro", "gpt-5-5-pro"],
        ModelTraits { levels: ["medium", "medium", "medium", "high", "xhigh"], ..GPT },
    ),
    (&["gpt-5-2", "gpt-5-3", "gpt-5-4", "gpt-5-5"], GPT),
    (
        &["gpt-5-6", "gpt-6-sol", "gpt-6-luna", "gpt-6-1-terra"],
        ModelTraits { levels: ["none", "low", "medium", "high", "max"], ..GPT_6 },
    ),
    (&["gpt-"], GPT_6),
    (&["gemini-1", "gemini-2-0", "gemma"], PLAIN),
    (&["gemini-2-5-pro"], ModelTraits { thinking: Thinking::Budget(128), ..GEMINI }),
    (&["gemini-2-5"], ModelTraits { reasoning_only_in_total: true, ..BUDGET }),
    (&["gemini-3-pro"], ModelTraits { levels: ["low", "low", "high", "high", "high"], ..GEMINI }),
    (
        &["gemini-4-hydrogen", "gemini-4-neon"],
        ModelTraits { levels: ["low", "low", "medium", "high", "xhigh"], ..GEMINI },
    ),
    (&["gemini-"], GEMINI),
    (
        &[
            "glm-4-5",
            "glm-4-6",
            "glm-4-7",
            "glm-5$",
            "glm-5-1",
            "glm-5-turbo",
            "glm-5-code",
            "glm-5v",
        ],
        ModelTraits { thinking: Thinking::Switch, ..ANY },
    ),
    (&["glm-4"], PLAIN),
    (&["glm-5-2"], ModelTraits { levels: ["none", "low", "medium", "high", "max"], ..ANY }),
    (
        &["glm-"],
        ModelTraits {
            levels: ["low", "low", "high", "high", "max"],
            misreads_references: true,
            ..ANY
        },
    ),
    (
        &["deepseek-"],
        ModelTraits { levels: ["none", "low", "high", "high", "max"], forced_calls: false, ..ANY },
    ),
];

/// Read as [`FAMILIES`] is, in any case of letters.
static REASONING: &[(&[&str], Reasoning)] = &[
    (&["claude-3", "claude-opus-4", "claude-sonnet-4", "claude-haiku-4"], Reasoning::Portable),
    (&["claude-"], Reasoning::Bound),
    (&["gemini-1", "gemini-2"], Reasoning::Portable),
    (&["gemini-"], Reasoning::SignedCalls),
    (&["deepseek-r1", "deepseek-v2", "deepseek-v3$", "deepseek-coder"], Reasoning::Portable),
    (&["deepseek-"], Reasoning::Required("")),
    (&["kimi-k2$", "kimi-k2-0", "kimi-k2-instruct", "kimi-k2-turbo"], Reasoning::Portable),
    // It takes empty text for none.
    (&["kimi-"], Reasoning::Required(" ")),
    (&["glm-", "gpt-", "minimax-", "qwen"], Reasoning::Portable),
];

impl ModelTraits {
    pub(crate) fn of(model: &str, preset: &Preset) -> Self {
        // Vertex writes `claude-…@20251001`.
        let model =
            model.split_once('@').filter(|_| preset.cloud.is_some()).map_or(model, |it| it.0);
        let name = format!("{}$", model.rsplit('/').next().unwrap_or(model).replace('.', "-"));
        // Bedrock writes `us.anthropic.claude-…`.
        let name = &name[name.find("claude-").unwrap_or(0)..];
        let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let mut traits = FAMILIES.iter().find(|row| is_among(row.0)).map_or(ANY, |row| row.1);
        let lower = name.to_lowercase();
        let row = REASONING.iter().find(|row| row.0.iter().any(|start| lower.starts_with(start)));
        traits.reasoning = match row {
            _ if preset.chat.needs_reasoning => Reasoning::Required(""),
            Some(row) => row.1,
            None => Reasoning::Unknown,
        };
        traits.plain_properties =
            matches!(preset.api, Api::Anthropic | Api::Converse) || is_among(&["claude-"]);
        let only_for = preset.chat.effort_only_for;
        if !only_for.is_empty() && !is_among(only_for) {
            traits.thinking = Thinking::Never;
        }
        // These reach `max` only over Responses.
        if preset.api == Api::Chat && traits.caches_at_breakpoints {
            traits.levels[4] = "xhigh";
        }
        traits
    }
}
