//! Markdown tables that also read well in a terminal, and numbers to three digits.

/// Lays rows out under their headings. The first `labels` columns are text and the rest figures;
/// a column with no content is left out, and so is a table with no rows.
pub(crate) fn markdown(
    headings: &[impl AsRef<str>],
    labels: usize,
    rows: &[Vec<String>],
) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut lines = vec![String::from("|"); rows.len() + 2];
    for (column, heading) in headings.iter().enumerate() {
        let mut cells: Vec<&str> = rows.iter().map(|row| &*row[column]).collect();
        if cells.iter().all(|cell| cell.is_empty()) {
            continue;
        }
        cells.insert(0, heading.as_ref());
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or_default();
        let is_label = column < labels;
        let rule = format!("{:->width$}", if is_label { "" } else { ":" });
        cells.insert(1, &rule);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line +=
                &if is_label { format!(" {cell:<width$} |") } else { format!(" {cell:>width$} |") };
        }
    }
    lines.join("\n") + "\n\n"
}

pub(crate) fn rate(per_second: f64) -> String {
    scaled(per_second, 1e3, &["", "k", "M", "G"])
}

pub(crate) fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, 1e3, &[" ns", " µs", " ms", " s"])
}

pub(crate) fn bytes(count: f64) -> String {
    scaled(count, 1024.0, &[" B", " KiB", " MiB", " GiB"])
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub(crate) fn times(ratio: f64) -> String {
    scaled(ratio, 1.0, &["×"])
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.round() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits() {
        assert_eq!([rate(1_214_000.0), rate(999_900.0), rate(840.2)], ["1.21M", "1.00M", "840"]);
        assert_eq!([time(45.04e-6), bytes(8192.0), times(0.904)], ["45.0 µs", "8.00 KiB", "0.90×"]);
    }

    #[test]
    fn empty_columns_are_left_out() {
        let rows = [["get-1", "", "40 µs"].map(String::from).to_vec()];
        let expected = "| Name  |   p99 |\n| ----- | ----: |\n| get-1 | 40 µs |\n\n";
        assert_eq!(markdown(&["Name", "p50", "p99"], 1, &rows), expected);
    }
}
