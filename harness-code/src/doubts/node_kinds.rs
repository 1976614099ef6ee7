//! The kinds of syntax nodes that matter to doubts.
//!
//! The grammars name their nodes so much alike that one list of each sort serves them all.

type List = &'static [&'static str];

pub(super) const FUNCTIONS: List = &[
    "function_definition",
    "function_item",
    "function_declaration",
    "method_declaration",
    "method_definition",
];

pub(super) const GROUPS: List = &["class_definition", "class_declaration", "mod_item", "impl_item"];
pub(super) const CLOSURES: List = &[
    "lambda",
    "closure_expression",
    "arrow_function",
    "function_expression",
    "func_literal",
    "lambda_expression",
];

pub(super) const BRANCHES: List = &[
    "if_statement",
    "if_expression",
    "elif_clause",
    "conditional_expression",
    "ternary_expression",
];

/// Besides branches, what may keep the code in it from running or from failing.
pub(super) const GUARDS: List = &[
    "try_statement",
    "while_statement",
    "while_expression",
    "for_statement",
    "for_in_statement",
    "for_expression",
    "preproc_if",
];

/// Besides branches, what pairs a value that is looked for with what it leads to.
pub(super) const ARMS: List = &[
    "match_arm",
    "case_clause",
    "switch_case",
    "expression_case",
    "case_statement",
    "switch_rule",
    "switch_block_statement_group",
    "pair",
    "keyed_element",
];

pub(super) const ASSIGNMENTS: List = &[
    "assignment",
    "augmented_assignment",
    "assignment_expression",
    "assignment_statement",
    "let_declaration",
    "const_item",
    "static_item",
    "variable_declarator",
    "short_var_declaration",
    "var_spec",
    "const_spec",
    "init_declarator",
];

pub(super) const IMPORTS: List = &[
    "import_statement",
    "import_from_statement",
    "future_import_statement",
    "import_declaration",
    "use_declaration",
    "preproc_include",
];

pub(super) const STRINGS: List = &[
    "string",
    "string_literal",
    "raw_string_literal",
    "interpreted_string_literal",
    "template_string",
    "char_literal",
    "character_literal",
    "rune_literal",
    "regex",
];

/// Types say nothing of what a test checks.
pub(super) const TYPES: List = &["type", "type_annotation"];
