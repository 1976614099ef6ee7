//! `harness complete`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use harness_complete::eval::Eval;
use harness_complete::{
    Completer, Cursor, Endpoint, Error, Family, Filler, Index, Typing, serve_lsp,
};
use harness_core::Price;
use harness_sdk::providers::{ModelBuilder, RetryPolicy, model};
use harness_sdk::{CodingAgent, coding_agent};
use serde::Serialize;

use crate::agent::Each;
use crate::args::{is_json, items, price, seconds};
use crate::problem::Problem;
use crate::terminal::{note, print};

const ENDPOINTS: [(&str, Endpoint); 6] = [
    ("chat", Endpoint::Chat),
    ("completions", Endpoint::Completions),
    ("deepseek", Endpoint::DeepSeek),
    ("infill", Endpoint::Infill),
    ("mistral", Endpoint::Mistral),
    ("ollama", Endpoint::Ollama),
];

#[derive(Args)]
#[command(group = ArgGroup::new("job").required(true))]
pub(crate) struct CompleteArgs {
    /// Complete before this character; lines and columns count from 1
    #[arg(value_name = "FILE:LINE:COLUMN", group = "job", value_parser = place)]
    place: Option<(PathBuf, usize, usize)>,
    /// Serve an editor on standard input and output
    #[arg(long, group = "job", conflicts_with_all = ["dry_run", "json"])]
    lsp: bool,
    /// Punch holes in this project, in memory, and score the model on them
    #[arg(long, group = "job")]
    eval: bool,
    /// Ask no model: print the prompt's parts or, with --eval, score retrieval alone
    #[arg(long)]
    dry_run: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Send at most this many characters of other files
    #[arg(long, value_name = "N", default_value_t = 4000)]
    context_chars: usize,
    /// With --eval, how many holes of each kind [default: 20]
    #[arg(long, value_name = "N", conflicts_with_all = ["place", "lsp"], value_parser = clap::value_parser!(u32).range(1..))]
    holes: Option<u32>,
    /// With --eval, what chooses the holes [default: 0]
    #[arg(long, value_name = "N", conflicts_with_all = ["place", "lsp"])]
    seed: Option<u64>,
    /// With --lsp, how long typing must pause before the model is asked [default: 150]
    #[arg(long, value_name = "N", conflicts_with_all = ["place", "eval"])]
    debounce_ms: Option<u32>,

    /// Such as mistral/codestral-latest or ollama/qwen2.5-coder:1.5b-base
    #[arg(long, value_name = "PROVIDER/NAME", env = "HARNESS_MODEL", help_heading = "Model")]
    model: Option<String>,
    /// The server, as for a run
    #[arg(
        long,
        value_name = "URL",
        env = "HARNESS_BASE_URL",
        hide_env_values = true,
        help_heading = "Model"
    )]
    base_url: Option<String>,
    /// Where to ask. Unset, it follows from the provider and the model
    #[arg(long, value_name = "NAME", value_parser = endpoint(), help_heading = "Model")]
    endpoint: Option<Endpoint>,
    /// The model's markers: a family's name, a JSON file, or JSON text
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    family: Option<String>,
    /// The longest answer, in tokens
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u64).range(1..), help_heading = "Model")]
    max_output_tokens: u64,
    /// How long one answer may take
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Model")]
    timeout: Duration,
    /// USD per million tokens
    #[arg(long, value_name = "IN,OUT,CACHE_READ,CACHE_WRITE", value_parser = price, help_heading = "Model")]
    price: Option<Price>,
    /// Also retrieve by meaning; all the indexed code is sent to this model
    #[arg(long, value_name = "PROVIDER/NAME", help_heading = "Model")]
    embedding_model: Option<String>,
    /// Its server. Unset, --base-url if the provider is the same
    #[arg(long, value_name = "URL", requires = "embedding_model", help_heading = "Model")]
    embedding_base_url: Option<String>,

    /// Never send the files that these rules match, such as "Read(private/**)"
    #[arg(
        long = "disallowedTools",
        visible_alias = "disallowed-tools",
        value_name = "RULES",
        help_heading = "Files"
    )]
    disallowed_tools: Vec<String>,
    /// One more settings layer: a file, or JSON text
    #[arg(long, value_name = "FILE", help_heading = "Files")]
    settings: Vec<String>,
}

pub(crate) async fn run(args: CompleteArgs, folder: &Path) -> Result<(), Problem> {
    let filler = (!args.dry_run).then(|| args.filler()).transpose()?;
    let embedder = args
        .embedding_model()
        .map(ModelBuilder::build_embedder)
        .transpose()
        .map_err(Error::from)?;
    let completer = |folder: &Path| {
        let completer = Completer::new(Index::for_agent(args.agent(folder))?)
            .context_chars(args.context_chars)
            .max_output_tokens(args.max_output_tokens)
            .timeout(args.timeout)
            .on_warning(|warning| note(&format!("warning: {warning}")));
        Ok::<_, Error>(
            completer
                .each(filler.clone(), Completer::filler)
                .each(embedder.clone(), Completer::embedder),
        )
    };
    if args.lsp {
        let debounce = args.debounce_ms.map(|it| Duration::from_millis(it.into()));
        let start = |root: Option<&Path>| {
            Ok(Typing::new(completer(root.unwrap_or(folder))?).each(debounce, Typing::debounce))
        };
        return Ok(serve_lsp(io::stdin(), io::stdout(), start).await?);
    }
    let completer = completer(folder)?;
    let Some((path, line, column)) = &args.place else {
        let holes = args.holes.map(|it| it as usize);
        let report =
            Eval::new(completer).each(holes, Eval::holes).each(args.seed, Eval::seed).run().await?;
        if args.json {
            print_json(&report)?
        } else {
            print(&report.to_string())?
        }
        return report
            .stopped
            .map_or(Ok(()), |why| Err(Problem::failure(format!("stopped early: {why}"))));
    };
    let cursor = Cursor::in_file(path, *line, *column)?;
    // A file that may not be sent is refused before the project is read.
    completer.clone().context_chars(0).prompt(&cursor).await?;
    let embedding =
        if args.context_chars > 0 { completer.refresh().await } else { Default::default() };
    if args.dry_run {
        return print_json(&completer.prompt(&cursor).await?);
    }
    let mut completion = completer.complete(&cursor).await?;
    completion.spend += embedding;
    if args.json { print_json(&completion) } else { Ok(print(&completion.text)?) }
}

impl CompleteArgs {
    fn agent(&self, folder: &Path) -> CodingAgent {
        let add_settings = |agent: CodingAgent, settings: &String| match is_json(settings) {
            true => agent.settings_json(settings),
            false => agent.settings_file(settings),
        };
        coding_agent(folder)
            .each(std::env::home_dir(), CodingAgent::user_settings)
            .each(&self.settings, add_settings)
            .each(items(&self.disallowed_tools), CodingAgent::deny)
    }

    fn filler(&self) -> Result<Filler, Problem> {
        let name =
            self.model.as_ref().filter(|it| !it.is_empty()).ok_or(harness_sdk::Error::NoModel)?;
        let family = self.family.as_deref().map(|family| match family {
            json if is_json(json) => Family::from_json(json),
            file if file.contains(['.', '/']) => Family::from_file(file),
            name => Family::named(name),
        });
        // Nobody waits minutes for a completion.
        let model = model(name)
            .retry(RetryPolicy::default().with_attempts(3).with_deadline(Duration::from_secs(5)));
        let model = model
            .each(self.base_url(), ModelBuilder::base_url)
            .each(self.price, ModelBuilder::price);
        let model = model.idle_timeout(self.timeout.saturating_add(Duration::from_secs(1)));
        Ok(Filler::with(model, self.endpoint, family.transpose()?)?)
    }

    fn embedding_model(&self) -> Option<ModelBuilder> {
        let name = self.embedding_model.as_ref()?;
        // Another vendor's key must not be sent to the first one's server.
        let is_same =
            self.model.as_ref().is_some_and(|it| it.split('/').next() == name.split('/').next());
        let url = self.embedding_base_url.as_ref().or(self.base_url().filter(|_| is_same));
        Some(model(name).each(url, ModelBuilder::base_url))
    }

    fn base_url(&self) -> Option<&String> {
        self.base_url.as_ref().filter(|url| !url.is_empty())
    }
}

fn print_json(value: &impl Serialize) -> Result<(), Problem> {
    Ok(print(&serde_json::to_string(value).map_err(Problem::failure)?)?)
}

fn place(text: &str) -> Result<(PathBuf, usize, usize), String> {
    let parse = || {
        let (rest, column) = text.rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':').filter(|(file, _)| !file.is_empty())?;
        Some((file.into(), line.parse().ok()?, column.parse().ok()?))
    };
    parse().ok_or_else(|| "write it like src/cart.py:12:5".into())
}

fn endpoint() -> impl TypedValueParser<Value = Endpoint> {
    let named =
        |name: String| ENDPOINTS.iter().find(|it| it.0 == name).map(|it| it.1).ok_or("unknown");
    PossibleValuesParser::new(ENDPOINTS.map(|(name, _)| name)).try_map(named)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Model(_) | Error::Editor { .. } => Self::failure(error),
            error => Self::misuse(error.to_string()),
        }
    }
}
