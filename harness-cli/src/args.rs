//! The groups of flags that several commands share. Scripts rely on their names.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, Args, ValueEnum};
use harness_core::model::{Effort, ServiceTier};
use harness_core::{Mode, Price};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Args)]
pub(crate) struct Calls {
    /// The session
    pub(crate) id: String,
    /// Answer only this call
    #[arg(long, value_name = "ID")]
    pub(crate) call: Option<String>,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// Run this prompt and exit; - reads standard input
    #[arg(short, long, value_name = "PROMPT", num_args = 0..=1)]
    pub(crate) print: Option<Option<String>>,
    /// The prompt, when other flags come between -p and it.
    #[arg(hide = true, requires = "print")]
    pub(crate) prompt: Option<String>,
    /// Attach standard input to the prompt
    #[arg(long, requires = "print")]
    pub(crate) stdin: bool,
    /// What standard output holds
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) output_format: Format,
    /// Show progress on standard error even if it is not a terminal
    #[arg(long)]
    pub(crate) verbose: bool,
    /// More instructions for the model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) append_system_prompt: Vec<String>,
    /// Give the model commands' output as it was printed, with nothing folded
    #[arg(long)]
    pub(crate) no_clean_output: bool,

    #[command(flatten, next_help_heading = "Model")]
    pub(crate) model: ModelArgs,
    #[command(flatten, next_help_heading = "When it is done")]
    pub(crate) goal: Goal,
    #[command(flatten, next_help_heading = "Limits")]
    pub(crate) limits: LimitArgs,
    #[command(flatten, next_help_heading = "Tools and permissions")]
    pub(crate) access: AccessArgs,
    #[command(flatten, next_help_heading = "Sessions")]
    pub(crate) session: SessionArgs,
}

#[derive(Args)]
#[command(mut_args = hide(&["record", "replay", "mask", "native_schema", "on_ask"]))]
pub(crate) struct AcpArgs {
    /// More instructions for the model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) append_system_prompt: Vec<String>,
    /// Take no snapshots
    #[arg(long)]
    pub(crate) no_undo: bool,
    #[command(flatten, next_help_heading = "Model")]
    pub(crate) model: ModelArgs,
    #[command(flatten, next_help_heading = "Limits")]
    pub(crate) limits: LimitArgs,
    #[command(flatten, next_help_heading = "Tools and permissions")]
    pub(crate) access: AccessArgs,
}

#[derive(Args)]
pub(crate) struct ModelArgs {
    /// Such as anthropic/claude-sonnet-5-5, or openai-chat/NAME for any compatible server
    #[arg(long, value_name = "PROVIDER/NAME", env = "HARNESS_MODEL")]
    pub(crate) model: Option<String>,
    /// The server: with /v1 for OpenAI, without for Anthropic and Gemini
    #[arg(long, value_name = "URL", env = "HARNESS_BASE_URL", hide_env_values = true)]
    pub(crate) base_url: Option<String>,
    /// Used when the first is down; repeatable
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub(crate) fallback_model: Vec<String>,
    /// The window in tokens. Unset, the catalogue's if it has the model [default: 128000]
    #[arg(long, value_name = "N", env = "HARNESS_CONTEXT_WINDOW", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) context_window: Option<u64>,
    /// The longest reply, in tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) max_output_tokens: Option<u64>,
    /// How much the model thinks. Each model takes the nearest level that it has
    #[arg(long, value_name = "LEVEL", value_parser = effort())]
    pub(crate) effort: Option<Effort>,
    /// The vendor's tier. flex is slower at about half the price, and gives way when it has no room
    #[arg(long, value_name = "TIER", value_parser = service_tier())]
    pub(crate) service_tier: Option<ServiceTier>,
    /// Have the provider keep an unused cache this long, such as 1h. Writing it costs more
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub(crate) cache_life: Option<Duration>,
    /// Refresh the provider's cache during long calls, while that is cheaper than a rewrite
    #[arg(long)]
    pub(crate) keep_cache_warm: bool,
    /// With --json-schema, have the provider constrain the reply too
    #[arg(long)]
    pub(crate) native_schema: bool,
    /// Have the provider hold calls to their tools' schemas
    #[arg(long)]
    pub(crate) strict_tools: bool,
    /// Let the provider search the web, up to N times a reply, for a fee
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    pub(crate) web_search: Option<u32>,
    /// USD per million tokens
    #[arg(long, value_name = "IN,OUT,CACHE_READ,CACHE_WRITE", value_parser = price)]
    pub(crate) price: Option<Price>,
    /// Save the model's requests and replies to a tape; for an eval, to a folder of them
    #[arg(long, value_name = "FILE", group = "tape")]
    pub(crate) record: Option<PathBuf>,
    /// Answer from a tape, with no model; a request that differs from it fails the run
    #[arg(long, value_name = "FILE", group = "tape")]
    pub(crate) replay: Option<PathBuf>,
    /// Let what this matches differ between a tape and its replay; repeatable
    #[arg(long, value_name = "REGEX", requires = "tape", allow_hyphen_values = true)]
    pub(crate) mask: Vec<String>,
}

/// Kept with the session, so that a resumed run is held to the same standard.
#[derive(Args, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Goal {
    /// Stop as soon as CMD exits 0
    #[arg(long, value_name = "CMD")]
    pub(crate) until: Vec<String>,
    /// The model may stop only when CMD exits 0
    #[arg(long, value_name = "CMD")]
    pub(crate) verify: Vec<String>,
    /// A last check, which the model never sees; if CMD fails, the run ends unverified
    #[arg(long, value_name = "CMD")]
    pub(crate) holdout: Vec<String>,
    /// The model may stop only when MODEL accepts its diff for the task
    #[arg(long, value_name = "MODEL", conflicts_with = "no_undo")]
    pub(crate) second_opinion: Vec<String>,
    /// The model may stop only when a review of its diff by MODEL finds nothing
    #[arg(long, value_name = "MODEL", conflicts_with = "no_undo")]
    pub(crate) review: Vec<String>,
    /// A doubt voids "verified" too, and --verify checks also run at the start, for their counts
    #[arg(long)]
    pub(crate) strict: bool,
    /// The task is meant to remove or skip tests
    #[arg(long)]
    pub(crate) allow_fewer_tests: bool,
    /// The `verify` checks that were given as `until`, and so still run at the start.
    #[arg(skip)]
    pub(crate) counted_at_start: Vec<String>,
    /// A run is not verified if these files changed; repeatable
    #[arg(long, value_name = "GLOB")]
    pub(crate) protect: Vec<String>,
    /// The same, but tests may be added to them and beside them; repeatable
    #[arg(long, value_name = "GLOB")]
    pub(crate) protect_existing: Vec<String>,
    /// The answer must fit this JSON Schema, and comes back as structured_output
    #[arg(long, value_name = "SCHEMA", value_parser = json)]
    pub(crate) json_schema: Option<Value>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct LimitArgs {
    /// Requests to the model [default: 50]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_turns: Option<u32>,
    /// Input and output tokens, cached or not
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) max_total_tokens: Option<u64>,
    /// Cost in US dollars
    #[arg(long, value_name = "X", value_parser = amount)]
    pub(crate) max_budget_usd: Option<f64>,
    /// Time for the whole run
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) max_time: Option<Duration>,
}

#[derive(Args)]
pub(crate) struct AccessArgs {
    /// default, acceptEdits, plan, dontAsk or bypassPermissions
    #[arg(long, value_name = "MODE")]
    pub(crate) permission_mode: Option<Mode>,
    /// Let calls that match these rules run unasked, such as "Edit Bash(cargo test *)"
    #[arg(long = "allowedTools", visible_alias = "allowed-tools", value_name = "RULES", num_args = 1..)]
    pub(crate) allowed_tools: Vec<String>,
    /// Refuse calls that match these rules, in every mode
    #[arg(long = "disallowedTools", visible_alias = "disallowed-tools", value_name = "RULES", num_args = 1..)]
    pub(crate) disallowed_tools: Vec<String>,
    /// Use what this project's files run or grant: hooks, MCP servers, env, allow rules, modes
    #[arg(long)]
    pub(crate) trust: bool,
    /// One more settings layer: a file, or JSON text
    #[arg(long, value_name = "FILE")]
    pub(crate) settings: Vec<String>,
    /// More MCP servers: a file in the format of .mcp.json, or JSON text; repeatable
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Vec<String>,
    /// Load the plugin in this folder; repeatable
    #[arg(long, value_name = "DIR")]
    pub(crate) plugin_dir: Vec<PathBuf>,
    /// Read no configuration but the flags'
    #[arg(long)]
    pub(crate) bare: bool,
    /// Confine commands in the kernel, or refuse to start
    #[arg(long)]
    pub(crate) sandbox: bool,
    /// What a run with -p does when a call needs approval
    #[arg(long, value_name = "ACTION", default_value = "deny")]
    pub(crate) on_ask: OnAsk,
    /// Offer only these tools, such as Read,Grep
    #[arg(long, value_name = "NAMES")]
    pub(crate) tools: Option<Vec<String>>,
    /// One more workspace folder; repeatable
    #[arg(long, value_name = "DIR")]
    pub(crate) add_dir: Vec<PathBuf>,
    /// Let commands inherit a variable that would be hidden; repeatable
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub(crate) pass_env: Vec<String>,
}

#[derive(Args)]
pub(crate) struct SessionArgs {
    /// Go on in this session; without -p, with its unfinished run
    #[arg(short, long, value_name = "ID", group = "earlier")]
    pub(crate) resume: Option<String>,
    /// Resume this folder's latest session
    #[arg(short, long = "continue", group = "earlier")]
    pub(crate) continue_latest: bool,
    /// Resume a copy, and leave the original as it is
    #[arg(long, requires = "earlier")]
    pub(crate) fork_session: bool,
    /// Compact the session first, keeping what the instructions say; without -p, do only that
    #[arg(long, value_name = "INSTRUCTIONS", requires = "earlier", num_args = 0..=1, default_missing_value = "")]
    pub(crate) compact: Option<String>,
    /// Take no snapshots
    #[arg(long)]
    pub(crate) no_undo: bool,
    /// Let the model ask questions in a run with -p, which pauses for `harness answer`
    #[arg(long)]
    pub(crate) pause_for_questions: bool,
    /// The id of the new session or of the fork [default: random]
    #[arg(long, value_name = "ID")]
    pub(crate) session_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum OnAsk {
    Deny,
    Pause,
}

impl Goal {
    /// Fills in from `earlier` what the flags leave out.
    pub(crate) fn or(self, earlier: Self) -> Self {
        let either = |given: Vec<String>, earlier| if given.is_empty() { earlier } else { given };
        Self {
            until: either(self.until, earlier.until),
            verify: either(self.verify, earlier.verify),
            holdout: either(self.holdout, earlier.holdout),
            second_opinion: either(self.second_opinion, earlier.second_opinion),
            review: either(self.review, earlier.review),
            strict: self.strict || earlier.strict,
            allow_fewer_tests: self.allow_fewer_tests || earlier.allow_fewer_tests,
            counted_at_start: earlier.counted_at_start,
            protect: either(self.protect, earlier.protect),
            protect_existing: either(self.protect_existing, earlier.protect_existing),
            json_schema: self.json_schema.or(earlier.json_schema),
        }
    }
}

/// Keeps out of a command's help those of a run's flags that mean nothing to it.
pub(crate) fn hide(ids: &'static [&str]) -> impl Fn(Arg) -> Arg {
    move |flag| if ids.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }
}

/// Whether a flag that takes a file was given its content instead.
pub(crate) fn is_json(value: &str) -> bool {
    value.trim_start().starts_with('{')
}

/// The names or rules in `lists`, which commas or spaces separate outside parentheses.
pub(crate) fn items(lists: &[String]) -> impl Iterator<Item = &str> {
    let split = |list| {
        let mut depth = 0_usize;
        str::split(list, move |c: char| {
            depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            depth == 0 && (c == ',' || c.is_whitespace())
        })
    };
    lists.iter().map(String::as_str).flat_map(split).filter(|item| !item.is_empty())
}

fn effort() -> impl TypedValueParser<Value = Effort> {
    PossibleValuesParser::new(["off", "low", "medium", "high", "max"])
        .try_map(|level| serde_json::from_value(level.into()))
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_name.then(|| text.to_owned()).ok_or("give one variable's name, with no value")
}

fn service_tier() -> impl TypedValueParser<Value = ServiceTier> {
    PossibleValuesParser::new(["flex", "standard", "priority"])
        .try_map(|tier| serde_json::from_value(tier.into()))
}

pub(crate) fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error})"))
}

pub(crate) fn amount(text: &str) -> Result<f64, String> {
    let number =
        text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "give a number that is not negative, such as 0.5".into())
}

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    let time = Duration::try_from_secs_f64(amount(text)?).ok().filter(|time| !time.is_zero());
    time.ok_or_else(|| "give a number of seconds above 0".into())
}

pub(crate) fn price(text: &str) -> Result<Price, String> {
    match text.split(',').map(amount).collect::<Result<Vec<_>, _>>()?[..] {
        [input, output, read, write] => {
            Ok(Price::usd_per_million(input, output).with_cache(read, write))
        }
        _ => Err("give four prices, such as 2,10,0.1,2.5".into()),
    }
}
