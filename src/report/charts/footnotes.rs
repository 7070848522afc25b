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
        self.finish_at(canvas, self.at_their_point)
    }

    /// Ends a chart of all the points of a sweep.
    pub fn finish_sweep(&self, canvas: Canvas) -> Chart {
        self.finish_at(canvas, None)
    }

    fn finish_at(&self, mut canvas: Canvas, only_point: Option<&Base>) -> Chart {
        // On a phone, the page around it says all this.
        if !(canvas.style.is_narrow() && canvas.style.is_interactive) {
            canvas.take(4.0);
            self.add_system(&mut canvas, only_point);
            if !self.context.is_live() {
                self.add_policies(&mut canvas, only_point.unwrap_or(&self.context.setup.base));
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

    fn add_policies(&self, canvas: &mut Canvas, base: &Base) {
        let policies = self.policies();
        let note = |name: &String| {
            format!(
                "{name}: {}",
                policy::in_brief(&base.document.policy[name], &base.document)
            )
        };
        if let [name] = &base.document.compare[..] {
            let lines =
                Font::SMALL.wrap_within(&format!("Policy {}.", note(name)), canvas.room(), 2);
            canvas.lines(&lines, Font::SMALL);
        } else if policies.len() <= MOST_POLICIES {
            let entry = |(index, name): (usize, &String)| {
                LegendEntry::of_policy(Some(index), colour(Some(index)), note(name))
            };
            canvas.legend_in(Font::SMALL, 17.0, policies.into_iter().map(entry));
        }
    }
}
