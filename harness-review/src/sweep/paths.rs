//! The parts of a path that starts at the project's folder and has `/` between its parts.

/// A path's folder, with its last `/`, and its name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(super) fn extension(path: &str) -> &str {
    split(path).1.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(super) fn is_under(path: &str, folders: &[&str]) -> bool {
    split(path).0.split('/').any(|folder| folders.iter().any(|it| it.eq_ignore_ascii_case(folder)))
}
