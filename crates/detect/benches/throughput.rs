//! Detection speed on mixed text, and on text built to be slow, at two sizes ten times apart.

use std::hint::black_box;
use std::time::{Duration, Instant};

use detect::{Kinds, find};

const MIXED: &str = "Grüße aus Köln! La réunion de l’équipe est déplacée à jeudi, 2031-04-02 10:15. \
    The deployment finished without errors, although the second region needed another attempt \
    before its health checks passed. Señora Núñez asked for a summary of order 48213 ($1,249.00), \
    and would like the report by the end of the week. {\"status\": \"shipped\", \"items\": [3, 12]} \
    Write to josé@example.com or call +44 20 7946 0958. fn total(xs: &[u32]) -> u32 { xs.iter().sum() } \
    Nothing else changed since the last review, so the remaining steps can go ahead as planned: \
    trace 9f3c2b1a-77de-4abc-8123-456709182736, card 5555 5555 5555 4444, password=hunter2\n";

fn main() {
    for (name, unit) in [
        ("mixed text", MIXED),
        ("digit groups", "12 "),
        ("assignments", "key=a1"),
        ("at signs", "a@b."),
    ] {
        for size in [1_000_000, 10_000_000] {
            let text = unit.repeat(size / unit.len());
            let time = |_| {
                let start = Instant::now();
                black_box(find(black_box(&text), Kinds::ALL));
                start.elapsed()
            };
            let best = (0..50_000_000 / size)
                .map(time)
                .min()
                .unwrap_or(Duration::MAX);
            let megabytes = text.len() as f64 / 1e6;
            println!(
                "{name:<13}{megabytes:>4.0} MB {:>6.0} MB/s",
                megabytes / best.as_secs_f64()
            );
        }
    }
}
