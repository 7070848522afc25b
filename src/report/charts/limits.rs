//! What each limit has left over time, in its own unit.

use indexmap::IndexMap;

use super::axis::Axis;
use super::chart::Chart;
use super::series::{ChartData, Series, every_change};
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{LimitTimeline, Timeline};

/// One limit in one recording.
struct Level<'a> {
    series: &'a Series<'a>,
    timeline: &'a Timeline,
    limit: &'a LimitTimeline,
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let mut by_title: IndexMap<String, Vec<Level>> = IndexMap::new();
    for (series, recording) in data.recorded() {
        let timeline = recording.timeline;
        for node in timeline.nodes() {
            for limit in node.limits.iter().filter(|limit| !limit.left.is_empty()) {
                let title = if node.name.is_empty() {
                    limit.name.clone()
                } else {
                    format!("{}: {}", node.name, limit.name)
                };
                by_title.entry(title).or_default().push(Level {
                    series,
                    timeline,
                    limit,
                });
            }
        }
    }
    if by_title.is_empty() {
        return None;
    }
    let subtitle = &format!(
        "At zero, a limit rejects. Lines are the least that was left at each time in {}, and bands reach up to the most. \
        Where a limit has several counters, this is that of the last caller.",
        data.shared_trial()
    );
    let mut canvas = data.canvas(style, "limits", "What each limit has left", subtitle);
    canvas.legend(
        data.lines_legend()
            .into_iter()
            .chain(data.disturbance_entry()),
    );
    let height = if by_title.len() == 1 { 300.0 } else { 220.0 };
    for (title, levels) in &by_title {
        let size = levels.iter().map(|level| level.limit.size).max()? as f64;
        let y = Axis::of_values(
            &format!("{} left", levels[0].limit.unit),
            MetricUnit::Count,
            [1.0, size],
        );
        let note = format!("holds {}", MetricUnit::Count.show(size));
        let area = canvas.take_plot(height);
        let panel = data.shared_panel(&mut canvas, area, [title, &note], &y);
        for Level {
            series,
            timeline,
            limit,
        } in levels
        {
            let edge = |which: usize| {
                every_change(
                    timeline,
                    &limit
                        .left
                        .iter()
                        .map(|left| left[which] as f64)
                        .collect::<Vec<_>>(),
                )
            };
            let least = edge(0);
            canvas.group(series.policy, "", |canvas| {
                panel.range(canvas, &least, &edge(1), series.colour());
                panel.curve(canvas, &series.label, &least, series.pen);
            });
        }
    }
    Some(data.finish(canvas))
}
