//! Sweeps of real folders, and the helpers that these tests share.

mod baseline;
mod docs;
mod duplicates;
mod project;
mod unused;

use std::fs;

use harness_review::sweep::{Kind, Report, Sweep};
use tempfile::TempDir;

/// Ten lines, and about 90 tokens.
const TOTAL: &str = "\
def total(cart, rates):
    result = 0
    for item in cart.items:
        if item.count > 0 and not item.is_free:
            result += item.price * item.count
        elif item.kind in rates:
            result -= rates[item.kind] / 2
    while result > 100:
        result = round(result - max(cart.rebate, 1), 2)
    return [result, len(cart.items)]
";

fn renamed(code: &str) -> String {
    let names = [("total", "sum_up"), ("cart", "basket"), ("result", "n"), ("price", "cost")];
    names.iter().fold(code.into(), |code, (old, new)| code.replace(old, new))
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| folder.put(path, text));
        folder
    }

    fn put(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn sweep(&self) -> Sweep {
        Sweep::new(self.0.path())
    }

    fn found(&self, kind: Kind) -> Vec<String> {
        places(&self.sweep().run().unwrap(), kind)
    }

    /// What each finding's message quotes.
    fn named(&self, kind: Kind) -> Vec<String> {
        let findings =
            self.sweep().run().unwrap().findings.into_iter().filter(|it| it.kind == kind);
        findings.map(|it| it.message.split('`').nth(1).unwrap().to_owned()).collect()
    }
}

fn places(report: &Report, kind: Kind) -> Vec<String> {
    let findings = report.findings.iter().filter(|it| it.kind == kind).map(|it| {
        let others: String = it.others.iter().map(|other| format!(" {other}")).collect();
        format!("{}:{}-{}{others}", it.path, it.line, it.end_line)
    });
    findings.collect()
}
