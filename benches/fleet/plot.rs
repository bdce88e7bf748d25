//! Time and memory against the size of the fleet, as SVG.

use crate::simulated::Point;

const COLOURS: [&str; 2] = ["#0072b2", "#d55e00"];
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 180.0;
const TICKS: u8 = 5;

/// One line for each series, in each of two panels.
pub fn svg(series: &[Vec<Point>]) -> String {
    let time = panel(series, "Seconds from commit to all Ready", |it| it.seconds);
    let memory = panel(series, "Peak memory in MiB", |it| it.mebibytes);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 270" font-family="sans-serif" font-size="11" fill="#222">
<title>Time and memory against the number of deployments</title>
<rect width="780" height="270" fill="#fff"/>
<g transform="translate(55 40)">
{time}</g>
<g transform="translate(440 40)">
{memory}</g>
</svg>
"##
    )
}

fn panel(series: &[Vec<Point>], title: &str, measure: fn(&Point) -> f64) -> String {
    let deployments = |point: &Point| (point.clusters * point.bundles) as f64;
    let [right, top] = [deployments, measure]
        .map(|of| round_up(series.iter().flatten().map(of).fold(0.0, f64::max)));
    let mut lines = vec![
        format!(r#"<text y="-20" font-size="13" font-weight="bold">{title}</text>"#),
        format!(
            r#"<text x="150" y="216" text-anchor="middle">deployments: clusters × bundles</text>"#
        ),
    ];
    for share in (0..=TICKS).map(|tick| f64::from(tick) / f64::from(TICKS)) {
        let (x, y) = (WIDTH * share, HEIGHT * (1.0 - share));
        lines.extend([
            format!(r##"<path d="M0 {y:.0}h{WIDTH}" stroke="#ddd"/>"##),
            format!(
                r#"<text x="-6" y="{y:.0}" dy="4" text-anchor="end">{:.0}</text>"#,
                top * share
            ),
            format!(
                r#"<text x="{x:.0}" y="197" text-anchor="middle">{:.0}</text>"#,
                right * share
            ),
        ]);
    }
    for (index, (points, colour)) in series.iter().zip(COLOURS).enumerate() {
        let mut path = Vec::new();
        for point in points {
            let (x, y) = (
                WIDTH * deployments(point) / right,
                HEIGHT * (1.0 - measure(point) / top),
            );
            lines.push(format!(
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#
            ));
            path.push(format!("{x:.1},{y:.1}"));
        }
        let (first, last) = (&points[0], &points[points.len() - 1]);
        lines.extend([
            format!(
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                path.join(" ")
            ),
            format!(
                r#"<text x="6" y="{}" fill="{colour}">{} bundles on {} to {} clusters</text>"#,
                14 + 15 * index,
                first.bundles,
                first.clusters,
                last.clusters
            ),
        ]);
    }
    lines.join("\n") + "\n"
}

/// The end of an axis whose ticks are round numbers.
fn round_up(largest: f64) -> f64 {
    let step = largest / f64::from(TICKS);
    let unit = 10f64.powf(step.log10().floor());
    (step / unit).ceil() * unit * f64::from(TICKS)
}
