(class_specifier name: (_) @name body: (_)) @definition
(namespace_definition name: (_) @name) @definition
(alias_declaration name: (_) @name) @definition
