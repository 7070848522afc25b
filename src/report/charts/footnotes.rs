//! The numbers behind a chart, at its foot, so that it can stand alone in a document.

use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::colour;
use super::font::Font;
use super::legend::LegendEntry;
use super::series::ChartData;
use crate::report::figures::{capitalized, listed};
use crate::report::server::describe;
use crate::report::{policy, simulated};
use crate::results::Base;

const MOST_LINES: usize = 4;
const MOST_POLICIES: usize = 8;

impl ChartData<'_> {
    /// Ends a chart of the series.
    pub fn finish(&self, canvas: Canvas) -> Chart {
        self.finish_with(canvas, self.at_their_point, self.policies())
    }

    /// Ends a chart of all the points of a sweep.
    pub fn finish_sweep(&self, canvas: Canvas) -> Chart {
        self.finish_with(canvas, None, self.policies())
    }

    /// Each of the `policies` comes with its place in `compare`.
    pub fn finish_with(
        &self,
        mut canvas: Canvas,
        only_point: Option<&Base>,
        policies: Vec<(usize, &String)>,
    ) -> Chart {
        if canvas.style.has_footnotes {
            canvas.take(4.0);
            self.add_system(&mut canvas, only_point);
            if !self.context.is_live() && policies.len() <= MOST_POLICIES {
                add_policies(
                    &mut canvas,
                    only_point.unwrap_or(&self.context.setup.base),
                    &policies,
                );
            }
        }
        canvas.finish(&self.context.footer())
    }

    fn add_system(&self, canvas: &mut Canvas, only_point: Option<&Base>) {
        let context = self.context;
        let base = only_point.unwrap_or(&context.setup.base);
        let mut parts = Vec::from_iter(
            (!context.is_live()).then(|| capitalized(&base.model.workload().describe())),
        );
        let settings: Vec<_> = base
            .point
            .keys()
            .map(|key| context.setting(&context.results.rows[0], key))
            .collect();
        if let (Some(first), None, false) = (parts.first_mut(), only_point, settings.is_empty()) {
            *first = format!(
                "At {}: {}",
                listed(&settings),
                base.model.workload().describe()
            );
        }
        for node in &base.model.nodes {
            let title = base.document.title_of(&node.name);
            parts.push(format!(
                "{}: {}",
                if title == "server" { "Server" } else { title },
                describe(node)
            ));
        }
        let room = canvas.room();
        canvas.lines(
            &Font::SMALL.wrap_within(&(parts.join(". ") + "."), room, MOST_LINES),
            Font::SMALL,
        );
        if only_point.is_none() {
            let variants: Vec<_> = simulated::variants(context).collect();
            let text = if variants.is_empty() {
                String::new()
            } else {
                variants.join(". ") + "."
            };
            canvas.lines(
                &Font::SMALL.wrap_within(&text, room, MOST_LINES - 1),
                Font::SMALL,
            );
        }
    }
}

fn add_policies(canvas: &mut Canvas, base: &Base, policies: &[(usize, &String)]) {
    let lines = policy::lines(
        &base.document,
        &Vec::from_iter(policies.iter().map(|(_, name)| *name)),
    );
    if base.document.compare.len() == 1 {
        let wrapped =
            Font::SMALL.wrap_within(&format!("Policy {}.", lines.concat()), canvas.room(), 2);
        return canvas.lines(&wrapped, Font::SMALL);
    }
    let entry = |((index, _), line): (&(usize, &String), String)| {
        LegendEntry::of_policy(Some(*index), colour(Some(*index)), line)
    };
    canvas.legend_in(Font::SMALL, 17.0, policies.iter().zip(lines).map(entry));
}
