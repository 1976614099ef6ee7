//! The kinds of file that guards watch by default: configuration, shared modules and source code.

use std::path::Path;
use std::sync::LazyLock;

use crate::rules::path_pattern::PathPattern;
use crate::text::list_has;

pub(super) static CONFIG_FILES: LazyLock<PathPattern> = LazyLock::new(|| {
    PathPattern::built_in(&[
        // Lint, format and type checks.
        "{.eslintrc*,eslint.config.*,.eslintignore,.prettierrc*,prettier.config.*,.prettierignore}",
        "{biome.json,biome.jsonc,.stylelintrc*,tsconfig*.json,.editorconfig,.markdownlint*}",
        "{clippy.toml,.clippy.toml,rustfmt.toml,.rustfmt.toml,deny.toml,.golangci.*,.rubocop.yml}",
        "{ruff.toml,.ruff.toml,.flake8,.pylintrc,pylintrc,mypy.ini,.mypy.ini,pyrightconfig.json}",
        "{.clang-format,.clang-tidy,.shellcheckrc,.swiftlint.yml,phpstan.neon}",
        // Build.
        "{Cargo.toml,rust-toolchain,rust-toolchain.toml,go.mod,package.json,composer.json,Gemfile}",
        "{pyproject.toml,setup.cfg,setup.py,tox.ini,pytest.ini,pom.xml,*.gradle,*.gradle.kts}",
        "{Makefile,makefile,GNUmakefile,justfile,Justfile,CMakeLists.txt,meson.build,*.bazel}",
        "{Dockerfile,*.csproj,vite.config.*,webpack.config.*,jest.config.*,vitest.config.*}",
        ".cargo/{config,config.toml}",
        // Continuous integration.
        ".github/{workflows,actions}",
        "{.gitlab-ci.yml,.circleci,.buildkite,.travis.yml,Jenkinsfile,azure-pipelines.yml}",
        "{bitbucket-pipelines.yml,.pre-commit-config.yaml,.husky,lefthook.yml}",
    ])
});

pub(super) static SHARED_FILES: LazyLock<PathPattern> = LazyLock::new(|| {
    const NAMES: &str = "{shared,common,core,lib,util,utils,helpers,types,constants,include}";
    PathPattern::built_in(&[NAMES, &format!("{NAMES}.*")])
});

/// Folders of other people's code, and of build output.
pub(super) const FOREIGN_FOLDERS: &str =
    ".git node_modules target .venv venv site-packages __pycache__";

/// The extensions of source files, in groups that can import one another.
const LANGUAGES: &[&str] = &[
    "rs",
    "py pyi",
    "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go",
    "c h cc cpp cxx hh hpp m mm",
    "java kt scala",
    "rb",
    "php",
    "cs",
    "swift",
    "dart",
    "ex exs",
    "lua",
    "zig",
    "sh bash",
];

/// The extensions of the language that a file is written in, if it is source code.
pub(super) fn language(path: &Path) -> Option<&'static str> {
    let extension = path.extension()?.to_str()?;
    LANGUAGES.iter().copied().find(|extensions| list_has(extensions, extension))
}
