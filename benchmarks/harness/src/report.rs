//! Turns measurements into tables: every figure first, then each ratio beside its target.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::catalog::{self, Suite};
use crate::measurement::{self, Measurement, measured};
use crate::table::{bytes, markdown, percent, rate, time, times};
use crate::verdict::time_of_base;
use crate::workload::{Scenario, System, Task, Workload};
use crate::{chart, overload_chart};

pub(crate) fn run(
    files: &[PathBuf],
    chart: Option<&Path>,
    overload_chart: Option<&Path>,
) -> Result<()> {
    let mut all = Vec::new();
    for file in files {
        all.extend(read(file).with_context(|| format!("cannot read {}", file.display()))?);
    }
    print!("{}", tables(&all));
    let write = |path: &Path, svg| {
        fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))
    };
    chart.map_or(Ok(()), |path| write(path, chart::svg(&all)))?;
    overload_chart.map_or(Ok(()), |path| write(path, overload_chart::svg(&all)))
}

fn read(file: &Path) -> Result<Vec<Measurement>> {
    let text = fs::read_to_string(file)?;
    let lines = serde_json::Deserializer::from_str(&text).into_iter();
    let all: Vec<Measurement> = lines.collect::<Result<_, _>>()?;
    for measurement in &all {
        catalog::find(&measurement.workload)?;
    }
    Ok(all)
}

pub(crate) fn tables(all: &[Measurement]) -> String {
    let shapes = Suite::Shapes.workloads();
    let shape_time = |workload: &Workload, each: &Measurement| {
        let growth = time_of_base(workload, each, all).map(|ratio| format!(" ({})", times(ratio)));
        time(1.0 / each.per_second) + &growth.unwrap_or_default()
    };
    let shape_memory =
        |_: &Workload, each: &Measurement| each.client_peak_bytes.map(bytes).unwrap_or_default();
    [
        ("Service", details(&Suite::Service.workloads(), all)),
        ("Calls", details(&Suite::Rpc.workloads(), all)),
        ("Codecs", details(&Suite::Codec.workloads(), all)),
        ("Load", details(&Suite::Load.workloads(), all)),
        ("Shapes: time, and its growth from the row above", by_system(&shapes, all, shape_time)),
        ("Shapes: peak memory of the process", by_system(&shapes, all, shape_memory)),
        ("Overload", trials(all, |scenario| matches!(scenario, Scenario::Overload(_)))),
        ("A connection beside a flood", trials(all, |scenario| scenario == Scenario::Flood)),
        (
            "One server of three pauses",
            trials(all, |scenario| matches!(scenario, Scenario::Pauses { .. })),
        ),
        ("Targets", targets(all)),
    ]
    .iter()
    .filter(|(_, table)| !table.is_empty())
    .map(|(title, table)| format!("### {title}\n\n{table}"))
    .collect()
}

/// A row for each system on each workload.
fn details(workloads: &[Workload], all: &[Measurement]) -> String {
    let headings = [
        "Workload",
        "System",
        "Per second",
        "Each",
        "Spread",
        "Our lead",
        "p50",
        "p99",
        "CPU (client + server)",
        "Peak memory (client + server)",
        "Per connection",
    ];
    let sides = |sides: [Option<f64>; 2], show: &dyn Fn(f64) -> String| {
        sides.into_iter().flatten().map(show).collect::<Vec<_>>().join(" + ")
    };
    let mut rows = Vec::new();
    for workload in workloads {
        let ours = measurement::find(all, &workload.name, System::AvroIpc);
        let is_local = matches!(workload.task, Task::Local(_));
        for each in measured(workload, all) {
            let lead = ours.filter(|ours| ours.system != each.system);
            let cells = [
                Some(workload.name.clone()),
                Some(each.system.to_string()),
                Some(rate(each.per_second)),
                is_local.then(|| time(1.0 / each.per_second)),
                each.spread.map(|spread| format!("{:.0}%", spread * 100.0)),
                lead.and_then(|ours| ours.lead_over(each, workload)).map(times),
                each.p50_us.map(micros),
                each.p99_us.map(micros),
                (!is_local).then(|| sides([each.client_cpu_us, each.server_cpu_us], &micros)),
                Some(sides([each.client_peak_bytes, each.server_peak_bytes], &bytes)),
                each.server_bytes_per_connection.map(bytes),
            ];
            rows.push(cells.map(Option::unwrap_or_default).to_vec());
        }
    }
    let has_servers = workloads.iter().any(|workload| matches!(workload.task, Task::Rpc(_)));
    let headings = headings
        .map(|text| if has_servers { text } else { text.trim_end_matches(" (client + server)") });
    markdown(&headings, 2, &rows)
}

/// A row for each system on the chosen open-loop workloads, with the columns that apply to them.
fn trials(all: &[Measurement], is_chosen: fn(Scenario) -> bool) -> String {
    let headings = [
        "Workload",
        "System",
        "Capacity",
        "Offered",
        "Successes",
        "Of capacity",
        "Spread",
        "Recovery",
        "Wasted",
        "Its calls that succeed",
        "Calls that succeed",
        "p50",
        "p99",
        "p99.9",
        "Client's cores",
    ];
    let mut rows = Vec::new();
    for workload in Suite::Overload.workloads() {
        let Some(scenario) = workload.scenario().filter(|&each| is_chosen(each)) else { continue };
        let pauses = matches!(scenario, Scenario::Pauses { .. });
        let flood = scenario == Scenario::Flood;
        for each in measured(&workload, all) {
            let Some(trials) = &each.trials else { continue };
            let cells = [
                Some(workload.name.clone()),
                Some(each.system.to_string()),
                (!pauses).then(|| rate(trials.capacity)),
                Some(rate(trials.offered)),
                (!pauses).then(|| rate(each.per_second)),
                (!pauses).then(|| percent(trials.share_of_capacity)),
                each.spread.filter(|_| !pauses).map(percent),
                (!pauses && !flood).then(|| trials.recovery_text()),
                (!pauses).then(|| percent(trials.wasted_share)),
                flood.then(|| percent(trials.success_share)),
                pauses.then(|| percent(trials.success_share)),
                each.p50_us.map(micros),
                each.p99_us.map(micros),
                trials.p999_us.filter(|_| pauses).map(micros),
                (!pauses).then(|| format!("{:.2}", trials.client_cores)),
            ];
            rows.push(cells.map(Option::unwrap_or_default).to_vec());
        }
    }
    markdown(&headings, 2, &rows)
}

fn micros(us: f64) -> String {
    time(us / 1e6)
}

/// A row for each workload, and a column for each system.
fn by_system(
    workloads: &[Workload],
    all: &[Measurement],
    cell: impl Fn(&Workload, &Measurement) -> String,
) -> String {
    let mut systems: Vec<System> = all.iter().map(|each| each.system).collect();
    systems.sort();
    systems.dedup();
    let mut headings = vec!["Workload".to_owned()];
    headings.extend(systems.iter().map(System::to_string));
    let mut rows = Vec::new();
    for workload in workloads.iter().filter(|workload| !measured(workload, all).is_empty()) {
        let found = systems.iter().map(|&system| measurement::find(all, &workload.name, system));
        let mut row = vec![workload.name.clone()];
        row.extend(found.map(|each| each.map(|each| cell(workload, each)).unwrap_or_default()));
        rows.push(row);
    }
    markdown(&headings, 1, &rows)
}

fn targets(all: &[Measurement]) -> String {
    let mut rows = Vec::new();
    for workload in Suite::ALL.into_iter().flat_map(Suite::workloads) {
        for verdict in workload.targets.iter().filter_map(|target| target.judge(&workload, all)) {
            let met = if verdict.met { "yes" } else { "**no**" }.to_owned();
            rows.push(vec![
                workload.name.clone(),
                verdict.compared,
                verdict.measured,
                verdict.target,
                met,
            ]);
        }
    }
    markdown(&["Workload", "Compared with", "Measured", "Target", "Met"], 2, &rows)
}
