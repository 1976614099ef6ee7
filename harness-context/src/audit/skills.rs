//! Skills that are a risk as they are written.

use super::blocks::{Phrases, without_marker};
use super::{Finding, FindingKind, Source, SourceKind};
use crate::Knowledge;
use crate::knowledge::Skill;

const CHANGES: &str = "git push,git commit,git reset --hard,git branch -D,gh pr merge,gh pr create,gh release create,\
npm publish,pnpm publish,yarn publish,cargo publish,twine upload,docker push,kubectl apply,kubectl delete,helm install,\
helm upgrade,terraform apply,terraform destroy,rm -rf,drop table,drop database,curl -X POST,curl -X DELETE,make deploy,\
run deploy,deploy.sh,fly deploy,vercel --prod,deploy to production,commit and push,then push to,and push to,\
then deploy,then publish,部署到,发布到,推送到,提交并推送";
/// At the start of a sentence.
const ORDERS: &str = "deploy to,deploy the,publish to,publish the,push to,push the branch,push the changes,push the tag,\
commit the changes,merge the pull request,merge the pr,delete the branch,send the email,send an email";
/// As the first word of a description.
const VERBS: &str =
    "deploy,deploys,publish,publishes,push,pushes,send,sends,delete,deletes,部署,发布,推送,删除";
const FORBIDS: &str = "never,not,don't,without,avoid,不要,禁止,不得";
const REPEATS: &str = "repeat this,repeat these,repeat the,repeat from,repeat step,repeat steps,and repeat,then repeat,\
repeat until,keep going,keep trying,keep iterating,keep improving,keep refining,keep looking,keep checking,keep fixing,\
keep retrying,try again,and retry,then retry,go back to step,return to step,start over,start again,loop back,in a loop,\
over and over,again and again,forever,indefinitely,重复以上,重复上述,重复步骤,反复,不断,重试";
const STOPS: &str = "until,stop when,stop after,stop if,stop once,then stop,and stop,done when,finished when,complete when,\
exit condition,exit criteria,at most,up to,no more than,maximum,max,give up,for each,for every,直到,最多,为止,停止,完成条件,退出条件";
const NEVER_STOPS: &str = "until perfect,until it is perfect,until it's perfect,until satisfied,until you are satisfied,never stop,do not stop,don't stop";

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
        if let Some(sign) = endless(skill) {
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

/// The sentences of a text, each without the condition that it opens with.
fn orders(text: &str) -> impl Iterator<Item = Phrases> {
    let lines = text.lines().map(|line| without_marker(line.trim()));
    let sentences =
        lines.flat_map(|line| line.split(". ")).flat_map(|part| part.split([';', '。', '；']));
    sentences.map(|sentence| match sentence.split_once([',', '，']) {
        Some((condition, order))
            if Phrases::of(condition).starts_with("if,when,unless,如果,若") =>
        {
            Phrases::of(order)
        }
        _ => Phrases::of(sentence),
    })
}

fn side_effect(skill: &Skill) -> Option<&str> {
    let texts = skill.allowed_tools().iter().map(String::as_str).chain([skill.body()]);
    let description = Some(skill.description()).filter(|text| Phrases::of(text).starts_with(VERBS));
    let sign = |order: Phrases| {
        let plain = || ORDERS.split(',').find(|words| order.starts_with(words));
        order.find_unless_after(CHANGES, FORBIDS).or_else(plain)
    };
    texts
        .flat_map(orders)
        .find_map(sign)
        .or(description.and_then(|text| Phrases::of(text).find(VERBS)))
}

fn endless(skill: &Skill) -> Option<&'static str> {
    let whole = Phrases::of(skill.body());
    let is_bare_repeat =
        |line: &str| line.trim_end().ends_with(". Repeat.") || line.trim() == "Repeat.";
    let repeats = orders(skill.body()).find_map(|order| order.find_unless_after(REPEATS, FORBIDS));
    let repeats = repeats.or(skill.body().lines().any(is_bare_repeat).then_some("repeat"));
    match whole.find(STOPS) {
        None => repeats.or(whole.find(NEVER_STOPS)),
        Some("until") => whole.find(NEVER_STOPS).filter(|sign| sign.starts_with("until")),
        Some(_) => None,
    }
}
