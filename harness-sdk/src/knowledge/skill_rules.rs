//! A skill's `allowed-tools` and `disallowed-tools`, as permission rules.

use harness_context::__private::granted_folder;
use harness_context::knowledge::Knowledge;
use harness_core::__private::runs_of;
use harness_core::Mode;
use harness_core::permission::PermissionRequest;
use harness_hooks::Rules;

/// `rules` with those of the skills that the caller or any run above it has in use, if there are any.
pub(crate) fn with_skills_in_use(rules: &Rules, call: &PermissionRequest) -> Option<Rules> {
    let knowledge = call.value::<Knowledge>()?;
    let skills: Vec<_> = runs_of(call).flat_map(|run| knowledge.in_use(run)).collect();
    let mut rules = (!skills.is_empty()).then(|| rules.clone())?;
    for skill in skills {
        // A skill may point to its other files, which for a user's own lie outside the workspace.
        let own_files =
            granted_folder(skill).map(|folder| format!("Read(/{}/**)", folder.display()));
        for rule in skill.allowed_tools().iter().chain(&own_files) {
            // What cannot be used allows nothing, and was warned of at the start.
            let _ = rules.remember(rule);
        }
        for rule in skill.disallowed_tools() {
            rules = rules.clone().deny(rule).unwrap_or(rules);
        }
    }
    Some(rules)
}

/// A warning for each of the skills' rules that is malformed.
pub(super) fn unusable(knowledge: &Knowledge) -> Vec<String> {
    let mut warnings = Vec::new();
    for skill in knowledge.skills() {
        let none = || Rules::new(Mode::Default);
        let allowed = skill.allowed_tools().iter().map(|rule| none().allow(rule));
        let denied = skill.disallowed_tools().iter().map(|rule| none().deny(rule));
        let errors = allowed.chain(denied).filter_map(Result::err);
        warnings.extend(errors.map(|error| format!("the skill {}: {error}", skill.name())));
    }
    warnings
}
