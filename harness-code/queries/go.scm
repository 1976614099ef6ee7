(function_declaration name: (_) @name) @definition
(method_declaration
  receiver: (parameter_list
    (parameter_declaration
      type: [
        (type_identifier) @owner
        (generic_type type: (_) @owner)
        (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])
      ]))
  name: (_) @name) @definition
(type_spec name: (_) @name) @definition
(type_alias name: (_) @name) @definition
(source_file (const_declaration (const_spec name: (_) @name) @definition))
(source_file (var_declaration (var_spec name: (_) @name) @definition))
(source_file (var_declaration (var_spec_list (var_spec name: (_) @name) @definition)))
