//! Turns the inside of a `/** */` comment into the text that Java makes of it.

const BLANKS: [char; 2] = [' ', '\t'];

/// Removes the margin: a column of stars if every line has one, or else the common indentation.
pub(super) fn text(inside: &str) -> String {
    let lines: Vec<&str> = inside.trim_matches(|c| c <= ' ').lines().collect();
    let Some((first, others)) = lines.split_first() else { return String::new() };

    for stars in ["**", "*"] {
        let without_margin = lines.iter().map(|line| {
            let line = line.trim_start_matches(BLANKS).strip_prefix(stars)?;
            Some(line.strip_prefix(BLANKS).unwrap_or(line))
        });
        if let Some(lines) = without_margin.collect::<Option<Vec<_>>>() {
            return lines.join("\n");
        }
    }

    let shared_indent = |line: &&str| {
        let pairs = line.chars().zip(others[0].chars());
        pairs.take_while(|(own, second)| own == second && BLANKS.contains(own)).count()
    };
    let indent = others.iter().map(shared_indent).min().unwrap_or(0);
    others.iter().fold((*first).to_owned(), |text, line| text + "\n" + &line[indent..])
}
