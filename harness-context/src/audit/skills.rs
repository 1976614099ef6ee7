//! Skills that are a risk as they are written.

use super::skill_wording::{endless_repetition, side_effect};
use super::{Finding, FindingKind, Source, SourceKind};
use crate::Knowledge;
use crate::knowledge::Skill;

pub(super) fn find(knowledge: &Knowledge, sources: &[Source]) -> Vec<Finding> {
    let listed = sources
        .iter()
        .filter(|source| matches!(source.kind, SourceKind::Skill | SourceKind::Command));
    let skills: Vec<_> =
        listed.filter_map(|source| Some((source, knowledge.skill(&source.name)?))).collect();
    let place = |source: &Source| source.path.clone().unwrap_or_else(|| source.name.clone());
    let mut findings = Vec::new();
    for (index, (source, skill)) in skills.iter().enumerate() {
        let (name, paths) = (skill.name(), vec![place(source)]);
        let is_twin = |(_, other): &&(_, &Skill)| {
            other.body() == skill.body() && other.description() == skill.description()
        };
        if let Some((twin, _)) = skills[..index].iter().find(is_twin).filter(|_| source.tokens > 0)
        {
            let message =
                format!("{name} is the same as {}, and both are listed. Delete one.", twin.name);
            let paths = vec![place(source), place(twin)];
            findings.push(Finding {
                kind: FindingKind::Duplicate,
                paths,
                tokens: source.tokens,
                message,
            });
            continue;
        }
        if let Some(sign) = side_effect(skill).filter(|_| skill.is_model_invocable()) {
            let message = format!(
                "The model may start {name}, which has side effects (\"{sign}\"). Set `disable-model-invocation: true`."
            );
            let paths = paths.clone();
            findings.push(Finding {
                kind: FindingKind::SideEffects,
                paths,
                tokens: source.tokens,
                message,
            });
        }
        if let Some(sign) = endless_repetition(skill) {
            let message = format!(
                "{name} repeats (\"{sign}\") and never says when to stop. Give it a check that ends it, and a limit on tries."
            );
            findings.push(Finding {
                kind: FindingKind::NoExitCondition,
                paths,
                tokens: 0,
                message,
            });
        }
    }
    findings
}
