//! Compiles the Rust in the README and the docs.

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
    audit: "docs/audit.md",
    benchmarks: "docs/benchmarks.md",
    budget: "docs/budget.md",
    calls: "docs/calls.md",
    catalogue: "docs/catalogue.md",
    chat: "docs/chat.md",
    cli: "docs/cli.md",
    clouds: "docs/clouds.md",
    command_hooks: "docs/command-hooks.md",
    compatibility: "docs/compatibility.md",
    configuration: "docs/configuration.md",
    constraints: "docs/constraints.md",
    context: "docs/context.md",
    editors: "docs/editors.md",
    evals: "docs/evals.md",
    documents: "docs/documents.md",
    doubts: "docs/doubts.md",
    events: "docs/events.md",
    guardrails: "docs/guardrails.md",
    guards: "docs/guards.md",
    guide: "docs/guide.md",
    handoffs: "docs/handoffs.md",
    init: "docs/init.md",
    knowledge: "docs/knowledge.md",
    limits: "docs/limits.md",
    markup: "docs/markup.md",
    mcp: "docs/mcp.md",
    mcp_login: "docs/mcp-login.md",
    permissions: "docs/permissions.md",
    postgres: "docs/postgres.md",
    providers: "docs/providers.md",
    questions: "docs/questions.md",
    remote: "docs/remote.md",
    replay: "docs/replay.md",
    report: "docs/report.md",
    sandbox: "docs/sandbox.md",
    security: "docs/security.md",
    service: "docs/service.md",
    session_format: "docs/session-format.md",
    sessions: "docs/sessions.md",
    subagents: "docs/subagents.md",
    terminal: "docs/terminal.md",
    tools: "docs/tools.md",
    traces: "docs/traces.md",
    undo: "docs/undo.md",
    web: "docs/web.md",
}
