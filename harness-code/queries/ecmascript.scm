; What JavaScript and TypeScript share.
(function_declaration name: (_) @name) @definition
(generator_function_declaration name: (_) @name) @definition
(class_declaration name: (_) @name) @definition
(method_definition name: (_) @name) @definition
(pair key: (_) @name value: [(arrow_function) (function_expression)]) @definition

(lexical_declaration
  (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (class)])) @definition
(variable_declaration
  (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (class)])) @definition
(program (lexical_declaration (variable_declarator name: (identifier) @name)) @definition)
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name)) @definition)
(export_statement "default" @name value: (_)) @definition

; app.use = function () {}
(expression_statement
  (assignment_expression
    left: (member_expression object: (_) @owner property: (_) @name)
    right: [(arrow_function) (function_expression) (class)])) @definition

; A test is known by its title.
(expression_statement
  (call_expression
    function: [(identifier) @runner (member_expression object: (identifier) @runner)]
    arguments: (arguments . (string) @name))
  (#any-of? @runner "describe" "it" "test" "suite" "context")) @definition
