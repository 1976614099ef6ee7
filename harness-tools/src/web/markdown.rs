//! A response's body as text that is worth its tokens.

use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};

use super::http::{MAX_BODY_BYTES, Response};
use crate::text::Format;

/// The parser's time grows with the square of the number of tags that are left open.
const MAX_TAGS: usize = 200_000;
/// The converter recurses.
const MAX_DEPTH: usize = 200;
const SKIPPED_TAGS: [&str; 8] =
    ["head", "script", "style", "noscript", "template", "svg", "iframe", "nav"];
const NOT_TEXT: [&str; 5] = ["application/pdf", "audio/", "font/", "image/", "video/"];

/// HTML becomes Markdown, and other text stays as it is. This blocks.
pub(super) fn text_of(response: &Response) -> Result<String, String> {
    if let Some(coding) = response.header(CONTENT_ENCODING).filter(|coding| coding != "identity") {
        return Err(format!("it came compressed with {coding:.20}, which was not asked for"));
    }
    let kind = response.header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    let not_text = || format!("it is not text (its type is {kind:.100?})");
    if NOT_TEXT.iter().any(|start| kind.starts_with(start)) && !kind.contains("+xml") {
        return Err(not_text());
    }
    let charset = kind.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let text = match charset.and_then(|it| Encoding::for_label(it.trim_matches('"').as_bytes())) {
        Some(encoding) => encoding.decode(&response.body).0,
        None => Format::of(&response.body).ok_or_else(not_text)?.decode(&response.body),
    };
    let (mut text, is_cut) = match kind.contains("html") {
        true => {
            let end = text.match_indices('<').nth(MAX_TAGS).map(|(at, _)| at);
            (convert(&text[..end.unwrap_or(text.len())])?, response.is_cut || end.is_some())
        }
        false => (text.into_owned(), response.is_cut),
    };
    if is_cut {
        let most = MAX_BODY_BYTES >> 20;
        text += &format!("\n[The rest was not read: the limit is {most} MiB or {MAX_TAGS} tags.]");
    }
    Ok(text)
}

fn convert(html: &str) -> Result<String, String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    // A picture that is written into the page would take thousands of tokens.
    let picture = |handlers: &dyn Handlers, picture: &Element| {
        let is_inline = picture.node.attr("src").is_some_and(|src| src.starts_with("data:"));
        if is_inline { None } else { handlers.fallback(picture) }
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(SKIPPED_TAGS.into())
        .add_handler(vec!["img"], picture)
        .build();
    let tree = converter.html_to_tree(html).map_err(|error| error.to_string())?;
    if is_too_deep(tree.root()) {
        return Err(format!("its elements nest more than {MAX_DEPTH} deep"));
    }
    let is_main = |node: &Node| {
        node.tag_name() == Some("main") || node.attr("role").is_some_and(|role| &*role == "main")
    };
    let markdown = |node| converter.convert(node).map_err(|error| error.to_string());
    match tree.root().find(is_main).map(markdown).transpose()? {
        Some(main) if !main.trim().is_empty() => Ok(main),
        _ => markdown(tree.root()),
    }
}

fn is_too_deep(root: Node) -> bool {
    let mut open = vec![(root, 0)];
    while let Some((node, depth)) = open.pop() {
        if depth > MAX_DEPTH {
            return true;
        }
        open.extend(node.next_sibling().map(|sibling| (sibling, depth)));
        open.extend(node.first_child().map(|child| (child, depth + 1)));
    }
    false
}
