//! An SVG chart of successes against offered load, with a panel for each handler.

use crate::catalog::{LOADS, Suite};
use crate::chart::{MARGIN, ROW, document};
use crate::handler::{Handler, LIMIT};
use crate::measurement::{self, Measurement};
use crate::workload::{Scenario, System, Transport, Workload};

const PANEL_WIDTH: usize = 450;
const PLOT_LEFT: usize = 44;
const PLOT_WIDTH: f64 = 380.0;
const PLOT_TOP: usize = 84;
const PLOT_HEIGHT: f64 = 220.0;
const LEGEND_WIDTH: usize = 180;

/// The share of capacity at the top of a plot.
const CEILING: f64 = 1.1;

const STYLE: &str = ".grid{stroke:#d8dee4}polyline{fill:none;stroke-width:2}";

/// One line of each panel. The dashes tell lines apart where they overlap, and without colour.
struct Series {
    system: System,
    transport: Transport,
    label: &'static str,
    colour: &'static str,
    dashes: &'static str,
}

const SERIES: [Series; 5] = {
    use {System::*, Transport::*};
    const fn series(system: System, transport: Transport, text: [&'static str; 3]) -> Series {
        Series { system, transport, label: text[0], colour: text[1], dashes: text[2] }
    }
    [
        series(AvroIpc, Transport::Tcp, ["avro-ipc, netty://", "#0969da", "none"]),
        series(AvroIpc, Http, ["avro-ipc, HTTP/1.1", "#1a7f37", "8 3"]),
        series(AvroIpc, Https, ["avro-ipc, HTTP/2", "#8250df", "2 3"]),
        series(Tarpc, Transport::Tcp, ["tarpc", "#6e7781", "none"]),
        series(Tonic, Https, ["tonic", "#bc4c00", "8 3"]),
    ]
};

pub(crate) fn svg(all: &[Measurement]) -> String {
    let mut body = format!(
        "<text x='{MARGIN}' y='{}' class='title' style='font-size:15px'>\
         Calls answered in time, as a share of capacity (higher is better)</text>\n",
        MARGIN + ROW
    );
    let limited = format!("A handler that waits, behind a concurrency limit of {LIMIT}");
    let panels = [(Handler::Compute, "A handler that burns CPU"), (Handler::Limited, &limited)];
    for (column, (handler, title)) in panels.into_iter().enumerate() {
        let left = MARGIN + column * PANEL_WIDTH + PLOT_LEFT;
        body += &format!("<g transform='translate({left} {PLOT_TOP})'>\n");
        body += &format!("<text x='-{PLOT_LEFT}' y='-{ROW}' class='title'>{title}</text>\n");
        body += &axes();
        for series in &SERIES {
            body += &series.line(&series.points(handler, all));
        }
        body += "</g>\n";
    }
    let baseline = PLOT_TOP + PLOT_HEIGHT as usize + 4 * ROW;
    for (index, series) in SERIES.iter().enumerate() {
        body += &format!(
            "<g transform='translate({} {baseline})'>\n{}<text x='50'>{}</text></g>\n",
            MARGIN + index * LEGEND_WIDTH,
            series.line(&[(4.0, -4.0), (40.0, -4.0)]),
            series.label,
        );
    }
    let size = (2 * (PANEL_WIDTH + MARGIN), baseline + ROW);
    document("avro-ipc and its rivals under overload", size, STYLE, &body)
}

/// Loads are on a logarithmic scale, from capacity to a little over the highest.
fn x_of(load: f64) -> f64 {
    PLOT_WIDTH * load.log(1.2 * LOADS[LOADS.len() - 1])
}

fn y_of(share: f64) -> f64 {
    PLOT_HEIGHT * (1.0 - share.min(CEILING) / CEILING)
}

fn axes() -> String {
    let mut svg = String::new();
    for percent in (0..=100).step_by(25) {
        let y = y_of(f64::from(percent) / 100.0);
        svg += &format!(
            "<line x1='0' x2='{PLOT_WIDTH}' y1='{y:.1}' y2='{y:.1}' class='grid'/>\
             <text x='-6' y='{:.1}' text-anchor='end'>{percent}%</text>\n",
            y + 4.0
        );
    }
    let label = |x: f64, row: usize, text: &str| {
        let y = PLOT_HEIGHT as usize + row * ROW;
        format!("<text x='{x:.1}' y='{y}' text-anchor='middle'>{text}</text>\n")
    };
    svg.extend(LOADS.map(|load| label(x_of(load), 1, &format!("{load}×"))));
    svg + &label(PLOT_WIDTH / 2.0, 2, "Offered load, as a multiple of capacity")
}

impl Series {
    fn points(&self, handler: Handler, all: &[Measurement]) -> Vec<(f64, f64)> {
        let point = |workload: &Workload| {
            let Scenario::Overload(load) = workload.scenario()? else { return None };
            workload.rpc().filter(|rpc| {
                !rpc.is_apart && (rpc.handler, rpc.transport) == (handler, self.transport)
            })?;
            let figures = measurement::find(all, &workload.name, self.system)?.trials.as_ref()?;
            Some((x_of(load), y_of(figures.share_of_capacity)))
        };
        Suite::Overload.workloads().iter().filter_map(point).collect()
    }

    fn line(&self, points: &[(f64, f64)]) -> String {
        let Self { colour, dashes, .. } = self;
        let path: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let mut svg = format!(
            "<polyline points='{}' stroke='{colour}' stroke-dasharray='{dashes}'/>",
            path.join(" ")
        );
        for (x, y) in points {
            svg += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='3' fill='{colour}'/>");
        }
        svg + "\n"
    }
}
