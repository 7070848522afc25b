//! The conclusion across the range of each guess.

use serde_json::Value;

use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::SAFE;
use super::legend::{LegendEntry, Sign};
use super::panel::{END, Heading, Panel, START};
use super::plotted::Plotted;
use super::series::ChartData;
use super::style::Style;
use super::sweep::measured;
use crate::judge::{Row, as_setting};
use crate::report::key_metrics::KeyMetrics;
use crate::results::{GuessCheck, GuessOutcome, Reversal, Sensitivity};

const MOST_PANELS: usize = 6;
const MOST_CURVES: usize = 4;
/// The shade around a value that holds reaches this share of the way to a neighbour that does not.
const REACH: f64 = 0.15;

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let sensitivity = context.results.sensitivity.as_ref()?;
    let guesses = &sensitivity.guesses[..sensitivity.guesses.len().min(MOST_PANELS)];
    let usual = |place: usize| &context.results.rows[sensitivity.rows[place]];
    let mut shown = rows_that_matter(sensitivity);
    shown.retain(|place| data.choice.has_policy(&usual(*place).policy));
    shown.first()?;
    let subtitle =
        "One guess changes at a time. The guess that matters most comes first. Dots are means.";
    let mut canvas = Canvas::new(
        style,
        "guesses",
        "How far the conclusion rests on guesses",
        subtitle,
    );
    let names = context.names();
    let entry = |place: &usize| {
        let row = usual(*place);
        LegendEntry::of_policy(context.policy_index(row), data.pen_of(row), names.of(row))
    };
    let marks = [
        LegendEntry::new(Sign::Block(SAFE), "the conclusion holds"),
        LegendEntry::dashes("the value assumed, and any required bound"),
    ];
    canvas.legend(shown.iter().map(entry).chain(marks));
    let areas = canvas.take_grid(guesses.len(), style.across(guesses.len()), 270.0);
    for (guess, area) in guesses.iter().zip(areas) {
        let Some(plotted) = figure_for(data, guess, &shown) else {
            continue;
        };
        let (x, places) = x_axis(guess);
        let rows = guess
            .outcomes
            .iter()
            .flat_map(|outcome| shown.iter().map(|place| &outcome.rows[*place]));
        let heading = Heading {
            swatch: None,
            title: &guess.key,
            note: "",
        };
        let area = heading.draw(&mut canvas, area);
        let panel = Panel::new(&mut canvas, area, &x, &plotted.axis(rows));
        shade(&mut canvas, &panel, guess, &places);
        panel.upright(&mut canvas, places[guess.assumed_index]);
        plotted
            .bounds()
            .for_each(|bound| panel.level(&mut canvas, bound));
        for place in &shown {
            let row = usual(*place);
            let value_at = |(x, outcome): (&f64, &GuessOutcome)| {
                Some((*x, outcome.rows[*place].statistic(&plotted.statistic)?))
            };
            let points: Vec<_> = places
                .iter()
                .zip(&guess.outcomes)
                .filter_map(value_at)
                .collect();
            canvas.group(context.policy_index(row), &names.of(row), |canvas| {
                if guess.is_a_quantity {
                    panel.curve(canvas, &names.of(row), &points, data.pen_of(row));
                }
                panel.dots(canvas, &points, 4.0, data.pen_of(row).colour);
            });
        }
    }
    let mut policies = data.policies();
    policies.retain(|(_, name)| shown.iter().any(|place| usual(*place).policy == **name));
    Some(data.finish_with(canvas, None, policies))
}

/// The places of the best row, and of those that overtake it, recover or change the verdict.
fn rows_that_matter(sensitivity: &Sensitivity) -> Vec<usize> {
    let mut places = vec![sensitivity.best];
    for outcome in sensitivity.guesses.iter().flat_map(|guess| &guess.outcomes) {
        if let Some(Reversal::Verdict(place) | Reversal::Better(place) | Reversal::Overtaken(place)) =
            outcome.change
            && !places.contains(&place)
        {
            places.push(place);
        }
    }
    places.truncate(MOST_CURVES);
    places
}

/// The most important figure that moves with the guess in one of the `shown` rows.
fn figure_for<'a>(
    data: &ChartData<'a>,
    guess: &GuessCheck,
    shown: &[usize],
) -> Option<Plotted<'a>> {
    let across = |place: &usize| -> Vec<&Row> {
        guess
            .outcomes
            .iter()
            .map(|outcome| &outcome.rows[*place])
            .collect()
    };
    let moving: Vec<_> = shown
        .iter()
        .flat_map(|place| KeyMetrics::of(data.context, &across(place)).deciding)
        .collect();
    let mut figures =
        Plotted::key_metrics(data.context, &Vec::from_iter(shown.iter().flat_map(across)));
    figures.sort_by_key(|figure| !moving.contains(&figure.statistic));
    figures.into_iter().next()
}

/// With the place of each value on it.
fn x_axis(guess: &GuessCheck) -> (Axis, Vec<f64>) {
    let values: Vec<&Value> = guess
        .outcomes
        .iter()
        .map(|outcome| &outcome.value)
        .collect();
    // The panel's heading has the key.
    let name = "value";
    match measured(name, &values).filter(|_| guess.is_a_quantity) {
        Some((axis, places)) => (axis.with_stops(places.clone()), places),
        None => {
            let label = |value: &&Value| {
                if value.is_null() {
                    "not set".into()
                } else {
                    as_setting(value)
                }
            };
            let places = (0..values.len()).map(|place| place as f64).collect();
            (
                Axis::of_names(name, values.iter().map(label).collect()),
                places,
            )
        }
    }
}

fn shade(canvas: &mut Canvas, panel: &Panel, guess: &GuessCheck, places: &[f64]) {
    let reach = if guess.is_a_quantity { REACH } else { 0.5 };
    let indexes: Vec<usize> = (0..places.len()).collect();
    let holds = |index: &usize| guess.outcomes[*index].change.is_none();
    for run in indexes
        .chunk_by(|a, b| holds(a) == holds(b))
        .filter(|run| holds(&run[0]))
    {
        let (first, last) = (run[0], run[run.len() - 1]);
        let towards = |from: usize, to: usize| places[from] + reach * (places[to] - places[from]);
        let left = if first == 0 {
            START
        } else {
            towards(first, first - 1)
        };
        let right = if last + 1 == places.len() {
            END
        } else {
            towards(last, last + 1)
        };
        panel.shade(canvas, [left, right], SAFE);
    }
}
