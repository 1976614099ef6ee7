//! Tells what a skill orders from what it only shows, quotes or forbids.
//!
//! A finding that is wrong costs more than one that is missed, so a doubtful sign is passed over.

use super::blocks::{Block, Shape, split};
use super::phrases::Phrases;
use crate::knowledge::Skill;
use crate::knowledge::markdown::without_list_marker;

const COMMANDS: &str = "git push,git commit,git reset --hard,git branch -D,gh pr merge,gh pr create,gh release create,\
npm publish,pnpm publish,yarn publish,cargo publish,twine upload,docker push,kubectl apply,kubectl delete,helm install,\
helm upgrade,terraform apply,terraform destroy,make deploy,npm run deploy,deploy.sh,fly deploy,vercel --prod";
/// At the start of a sentence.
const ORDERS: &str = "deploy to,deploy the,publish to,publish the,push to,push the branch,push the changes,push the tag,\
commit and push,commit the changes,commit all,create a git commit,create a single git commit,create a commit,\
create a pull request,open a pull request,merge the pull request,merge the pr,delete the branch,send the email,send an email";
const LATER_ORDERS: &str =
    "then push to,and push to,then deploy,then publish,部署到,推送到,提交并推送";
/// At the start of a description.
const PURPOSES: &str = "deploy,deploys,publish,publishes,push,pushes,send,sends,delete,deletes,commit and,commit the,\
commit all,commit changes,commit staged,commits,commit push,create a git commit,create a commit,create well formatted commits,\
stage and commit,create a pull request,create a pr,open a pull request,提交代码,提交本地,提交并,部署,推送,删除";
const NAMES: [&str; 7] =
    ["commit", "push", "deploy", "publish", "ship", "commit-push", "commit-push-pr"];
const NEGATIONS: &str = "never,not,don't,without,avoid,no,不要,禁止,不得,不能";
/// These make what follows an example, or something for the user to do.
const ILLUSTRATIONS: &str = "example,examples,e g,such as,like,suggest,suggested,suggests,recommend,recommended,remind,\
tell the user,the user can,the user may,user runs,you can,bad,wrong,template,when to,示例,例如,建议,提示用户";
/// In a sentence, these make a command only a point in time.
const TIME_WORDS: &str = "before,after,when";
/// A skill with one of these in its name is read, not carried out.
const REFERENCES: &str = "patterns,pattern,guidelines,guide,example,examples,standards,practices,conventions,reference,principles";
const REPEATS: &str = "repeat this,repeat these,repeat the,repeat from,repeat step,repeat steps,and repeat,then repeat,\
repeat until,keep going,keep trying,keep iterating,keep improving,keep refining,keep looking,keep checking,keep fixing,\
keep retrying,try again,and retry,then retry,go back to step,return to step,loop back,\
over and over,again and again,repeat forever,loop forever,repeat indefinitely,重复以上,重复上述,重复步骤,不断重试";
const STOPS: &str = "until,stop when,stop after,stop if,stop once,then stop,and stop,done when,finished when,complete when,\
exit condition,exit criteria,at most,up to,no more than,maximum,max,give up,for each,for every,once,直到,最多,为止,停止,完成条件,退出条件";
const NEVER_STOPS: &str = "until perfect,until it is perfect,until it's perfect,until satisfied,until you are satisfied,never stop,do not stop,don't stop";

/// The words by which it commits, pushes, publishes, deploys or deletes.
pub(super) fn side_effect(skill: &Skill) -> Option<&str> {
    let granted = skill.asked_tools.iter().find_map(|rule| Phrases::of(rule).find(COMMANDS));
    let purpose = || first_words(&Phrases::of(skill.description()), PURPOSES);
    let own_name = skill.name().rsplit(':').next().unwrap_or_default();
    let named = || NAMES.contains(&own_name).then_some(own_name);
    if is_reference(skill) {
        return granted;
    }
    granted.or_else(|| first_order(skill.body())).or_else(purpose).or_else(named)
}

fn is_reference(skill: &Skill) -> bool {
    Phrases::of(skill.name()).find(REFERENCES).is_some()
}

fn first_words(text: &Phrases, phrases: &'static str) -> Option<&'static str> {
    phrases.split(',').find(|words| text.starts_with(words))
}

fn first_order(body: &str) -> Option<&'static str> {
    let (mut heading, mut lead) = (Phrases::of(""), Phrases::of(""));
    let is_excused = |text: &Phrases| text.find(NEGATIONS).or(text.find(ILLUSTRATIONS)).is_some();
    for block in split(body) {
        let sign = match block.shape {
            Shape::Heading(_) => {
                (heading, lead) = (Phrases::of(&block.text), Phrases::of(""));
                None
            }
            _ if is_excused(&heading) => None,
            Shape::Code if is_excused(&lead) => None,
            Shape::Code => shell_lines(&block).find_map(|line| first_words(&line, COMMANDS)),
            _ if is_item(&block) && is_excused(&lead) => None,
            _ => sentences(&block).iter().find_map(order_in),
        };
        if sign.is_some() {
            return sign;
        }
        // A list or a fence is what the line before it says that it is.
        let text = block.text.trim_end().trim_end_matches('*');
        if block.shape == Shape::Prose && text.ends_with([':', '：']) {
            lead = Phrases::of(text.rsplit(". ").next().unwrap_or(text));
        } else if !is_item(&block) {
            lead = Phrases::of("");
        }
    }
    None
}

fn is_item(block: &Block) -> bool {
    let text = block.text.trim_start();
    without_list_marker(text).len() < text.len()
}

fn order_in(sentence: &Phrases) -> Option<&'static str> {
    let find = |phrases| {
        let sign = sentence.find_unless_after(phrases, NEGATIONS);
        sign.filter(|_| {
            [ILLUSTRATIONS, TIME_WORDS]
                .iter()
                .all(|it| sentence.find_unless_after(phrases, it) == sign)
        })
    };
    find(COMMANDS).or_else(|| first_words(sentence, ORDERS)).or_else(|| find(LATER_ORDERS))
}

/// Each command of a fence of shell.
fn shell_lines(block: &Block) -> impl Iterator<Item = Phrases> {
    let mut lines = block.text.lines().map(str::trim);
    let language = lines.next().unwrap_or_default().trim_start_matches(['`', '~']).trim();
    let is_shell = ["", "bash", "sh", "shell", "zsh", "!"].contains(&language);
    let commands = lines.filter(move |line| is_shell && !line.starts_with('#'));
    commands.flat_map(|line| line.split("&&")).map(Phrases::of)
}

/// The sentences of prose, each without what it quotes and the condition that it opens with.
fn sentences(block: &Block) -> Vec<Phrases> {
    let text = without_list_marker(block.text.trim());
    if block.shape != Shape::Prose || text.starts_with(['|', '>']) || text.starts_with("[ ]") {
        return Vec::new();
    }
    let own_words: String = text.split(['"', '“', '”']).step_by(2).collect::<Vec<_>>().join(" ");
    let sentences = own_words.lines().flat_map(|line| line.split(". "));
    let order = |sentence: &str| match sentence.split_once([',', '，']) {
        Some((condition, order))
            if Phrases::of(condition).starts_with("if,when,unless,after,once,如果,若") =>
        {
            Phrases::of(order)
        }
        _ => Phrases::of(sentence),
    };
    sentences.flat_map(|part| part.split([';', '。', '；'])).map(order).collect()
}

/// The words by which it repeats, if it never says when to stop.
pub(super) fn endless_repetition(skill: &Skill) -> Option<&'static str> {
    let prose: Vec<_> = split(skill.body()).iter().flat_map(sentences).collect();
    let first_found = |phrases| prose.iter().find_map(|sentence| sentence.find(phrases));
    let is_bare_repeat =
        |line: &str| line.trim_end().ends_with(". Repeat.") || line.trim() == "Repeat.";
    let repeats = prose.iter().find_map(|order| order.find_unless_after(REPEATS, NEGATIONS));
    let repeats = repeats.or(skill.body().lines().any(is_bare_repeat).then_some("repeat"));
    match Phrases::of(skill.body()).find(STOPS) {
        _ if is_reference(skill) => None,
        None => repeats.or(first_found(NEVER_STOPS)),
        Some("until") => first_found(NEVER_STOPS).filter(|sign| sign.starts_with("until")),
        Some(_) => None,
    }
}
