//! An SVG chart with a panel of bars for each workload that has a rival.

use crate::catalog::Suite;
use crate::measurement::{Measurement, measured};
use crate::table::rate;
use crate::workload::Twist;

const COLUMNS: usize = 3;
const PANEL_WIDTH: usize = 300;
const LABEL_WIDTH: usize = 108;
const LONGEST_BAR: f64 = 136.0;
pub(crate) const ROW: usize = 18;
pub(crate) const MARGIN: usize = 14;

const TEXT_STYLE: &str = "text{font:12px sans-serif;fill:#24292f}.title{font-weight:bold}";
const STYLE: &str = ".ours{fill:#0969da}.rival{fill:#afb8c1}";

pub(crate) fn svg(all: &[Measurement]) -> String {
    let mut body = String::new();
    let mut top = MARGIN;
    for (suite, title) in
        [(Suite::Service, "Service calls"), (Suite::Rpc, "Calls"), (Suite::Codec, "Orders")]
    {
        let workloads = suite.workloads();
        let panels: Vec<_> = workloads
            .iter()
            .filter(|workload| workload.twist() != Some(Twist::Idle) && !workload.has_fixed_rate())
            .map(|workload| measured(workload, all))
            .filter(|bars| bars.iter().any(|each| !each.system.is_ours()))
            .collect();
        if panels.is_empty() {
            continue;
        }
        top += ROW;
        body += &format!(
            "<text x='{MARGIN}' y='{top}' class='title' style='font-size:15px'>\
             {title} a second (longer is better; each panel has its own scale)</text>\n"
        );
        top += ROW / 2;
        for row in panels.chunks(COLUMNS) {
            for (column, bars) in row.iter().enumerate() {
                body += &panel(bars, MARGIN + column * PANEL_WIDTH, top);
            }
            top += (row.iter().map(Vec::len).max().unwrap_or_default() + 2) * ROW;
        }
    }
    document("avro-ipc beside its rivals", (COLUMNS * PANEL_WIDTH + 2 * MARGIN, top), STYLE, &body)
}

/// A whole SVG file. It has its own background, so that it can be read on a dark page.
pub(crate) fn document(
    title: &str,
    (width, height): (usize, usize),
    style: &str,
    body: &str,
) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' role='img'>\n<title>{title}</title>\n\
         <style>{TEXT_STYLE}{style}</style>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{body}</svg>\n"
    )
}

fn panel(bars: &[&Measurement], left: usize, top: usize) -> String {
    let fastest = bars.iter().map(|each| each.per_second).fold(0.0, f64::max);
    let mut svg = format!(
        "<g transform='translate({left} {top})'>\n<text y='{ROW}' class='title'>{}</text>\n",
        bars[0].workload
    );
    for (index, each) in bars.iter().enumerate() {
        let baseline = (index + 2) * ROW;
        let length = LONGEST_BAR * each.per_second / fastest;
        let class = if each.system.is_ours() { "ours" } else { "rival" };
        svg += &format!(
            "<text y='{baseline}'>{}</text>\
             <rect x='{LABEL_WIDTH}' y='{}' width='{length:.1}' height='13' class='{class}'/>\
             <text x='{:.1}' y='{baseline}'>{}</text>\n",
            each.system,
            baseline - 11,
            LABEL_WIDTH as f64 + length + 4.0,
            rate(each.per_second),
        );
    }
    svg + "</g>\n"
}
