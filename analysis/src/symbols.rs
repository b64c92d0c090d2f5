//! Functions ranked by the cost of their own code.

use monitor_model::{CodeMap, Profile, Symbol, percent};

use crate::blame::{Tally, display_file, display_name, function_numbers};

/// The `limit` functions with the greatest self weight.
pub fn top_symbols(profile: &Profile, code: &CodeMap, limit: usize) -> Vec<Symbol> {
    let mut weights = vec![0.0; profile.frames().len()];
    for node in profile.nodes() {
        weights[node.frame.index()] += node.weight;
    }
    let (numbers, total) = (function_numbers(profile), weights.iter().sum());
    let mut functions = Tally::default();
    numbers.iter().zip(&weights).for_each(|(number, weight)| functions.add(*number, *weight));
    let leaders = functions.ranked().into_iter().filter(|(_, weight)| *weight > 0.0).take(limit);
    leaders
        .filter_map(|(number, weight)| {
            let lines = (0..numbers.len()).filter(|index| numbers[*index] == number);
            let frame = &profile.frames()[lines.max_by(|a, b| f64::total_cmp(&weights[*a], &weights[*b]))?];
            Some(Symbol {
                func: display_name(frame),
                file: display_file(frame, code).unwrap_or_default(),
                line: frame.line.or(frame.declared_line).unwrap_or(0),
                weight: percent(weight, total),
            })
        })
        .collect()
}
