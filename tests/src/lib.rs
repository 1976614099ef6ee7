//! Compiles the Rust in the README and the docs. `tests/it/manual.rs` fails if a page with Rust is
//! neither listed here nor compiled by the crate that it describes.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    audit: "docs/command/audit.md",
    benchmarks: "docs/reference/benchmarks.md",
    budget: "docs/models/budget.md",
    calls: "docs/agents/calls.md",
    catalogue: "docs/models/catalogue.md",
    chat: "docs/services/chat.md",
    cli: "docs/command/cli.md",
    clouds: "docs/models/clouds.md",
    command_hooks: "docs/safety/command-hooks.md",
    compatibility: "docs/compatibility.md",
    configuration: "docs/safety/configuration.md",
    constraints: "docs/safety/constraints.md",
    context: "docs/models/context.md",
    editors: "docs/command/editors.md",
    evals: "docs/agents/evals.md",
    documents: "docs/agents/documents.md",
    doubts: "docs/safety/doubts.md",
    events: "docs/services/events.md",
    evidence: "docs/safety/evidence.md",
    guardrails: "docs/safety/guardrails.md",
    guards: "docs/safety/guards.md",
    guide: "docs/agents/guide.md",
    handoffs: "docs/agents/handoffs.md",
    init: "docs/command/init.md",
    knowledge: "docs/agents/knowledge.md",
    limits: "docs/reference/limits.md",
    markup: "docs/models/markup.md",
    mcp: "docs/agents/mcp.md",
    mcp_login: "docs/agents/mcp-login.md",
    output: "docs/models/output.md",
    permissions: "docs/safety/permissions.md",
    postgres: "docs/services/postgres.md",
    providers: "docs/models/providers.md",
    questions: "docs/agents/questions.md",
    remote: "docs/agents/remote.md",
    replay: "docs/agents/replay.md",
    report: "docs/models/report.md",
    sandbox: "docs/safety/sandbox.md",
    security: "docs/safety/security.md",
    service: "docs/services/service.md",
    session_format: "docs/reference/session-format.md",
    sessions: "docs/agents/sessions.md",
    subagents: "docs/agents/subagents.md",
    terminal: "docs/command/terminal.md",
    tools: "docs/agents/tools.md",
    traces: "docs/services/traces.md",
    tutorial: "docs/tutorial.md",
    undo: "docs/agents/undo.md",
    web: "docs/agents/web.md",
}
