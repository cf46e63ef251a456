use super::caption::{self, ems, fit, one_line};
use super::layout::{BADGE, GAP, LINE, LINE_SIZE, Layout, NAME_SIZE, PADDING, Size};
use crate::definition::{Definition, StepIndex, StepKind};

/// The style sheet inside every picture, for a page whose policy forbids inline styles.
pub(crate) const STYLE: &str = include_str!("style.css");

const MARGIN: i32 = 16;
const PILL: i32 = 28;

/// Each step is `<g class="step" data-step="NAME">` with an empty `<text class="badge">`, and each
/// group `<g class="group" data-step="NAME">`. The variables of [`STYLE`] set the colours.
pub(crate) fn svg(definition: &Definition) -> String {
    let layout = Layout::of(definition);
    let (body, farewell) = (&definition.body, &definition.on_compensated);
    let width = layout.column(body).width.max(layout.column(farewell).width);
    let mut pen = Pen { definition, layout, lines: String::new(), shapes: String::new() };
    let x = MARGIN + width / 2;
    pen.pill("start", &caption::heading(definition), x, MARGIN, width);
    let mut y = pen.lead(body, "completed", x, MARGIN + PILL, width);
    if !farewell.is_empty() {
        y += GAP + PADDING;
        pen.pill("undone", "if the run is undone", x, y, width);
        y = pen.lead(farewell, "compensated", x, y + PILL, width);
    }
    let (width, height, name) = (width + 2 * MARGIN, y + MARGIN, escape(&definition.name));
    let Pen { lines, shapes, .. } = pen;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="saga-diagram" role="group" aria-label="The steps of {name}" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<style>{STYLE}</style>
<path class="edge" d="{lines}"/>
{shapes}</svg>
"#
    )
}

/// Everything is placed by the middle of its top edge.
struct Pen<'a> {
    definition: &'a Definition,
    layout: Layout,
    lines: String,
    shapes: String,
}

impl Pen<'_> {
    /// Draws steps and the status that they lead to. Returns where that ends.
    fn lead(&mut self, steps: &[StepIndex], status: &str, x: i32, y: i32, room: i32) -> i32 {
        self.arrow(x, y, y + GAP);
        let end = self.column(steps, x, y + GAP);
        self.arrow(x, end, end + GAP);
        self.pill(status, status, x, end + GAP, room);
        end + GAP + PILL
    }

    fn column(&mut self, steps: &[StepIndex], x: i32, top: i32) -> i32 {
        let mut y = top - GAP;
        for &step in steps {
            if y > top {
                self.arrow(x, y, y + GAP);
            }
            self.step(step, x, y + GAP);
            y += GAP + self.layout.size(step).height;
        }
        y
    }

    fn step(&mut self, step: StepIndex, x: i32, y: i32) {
        let (inner, bottom) = (y + self.layout.header(step), y + self.layout.size(step).height);
        match &self.definition.steps[step].kind {
            StepKind::Parallel(branches) => {
                self.frame("group", step, x, y);
                self.row(branches, x, inner, bottom);
            }
            StepKind::Sequence(steps) => {
                self.frame("group", step, x, y);
                self.arrow(x, inner - PADDING, inner);
                let end = self.column(steps, x, inner);
                self.lines += &format!("M{x} {end}V{bottom}");
            }
            _ => self.frame("step", step, x, y),
        }
    }

    fn row(&mut self, branches: &[StepIndex], x: i32, y: i32, bottom: i32) {
        let (fork, join) = (y + 8, bottom - PADDING - 8);
        let mut left = x - self.layout.row(branches).width / 2;
        self.lines += &format!("M{x} {}V{fork}M{x} {join}V{bottom}", y - 4);
        for &branch in branches {
            let size = self.layout.size(branch);
            let (middle, end) = (left + size.width / 2, y + GAP + size.height);
            self.lines += &format!("M{x} {fork}H{middle}M{middle} {end}V{join}H{x}");
            self.arrow(middle, fork, y + GAP);
            self.step(branch, middle, y + GAP);
            left += size.width + GAP;
        }
    }

    fn frame(&mut self, class: &str, step: StepIndex, x: i32, y: i32) {
        let (caption, Size { width, height }) =
            (&self.layout.captions[step], self.layout.size(step));
        let (name, kind, left) = (escape(&caption.name), caption.kind, x - width / 2);
        let when = if self.definition.steps[step].when.is_some() { " data-when=\"\"" } else { "" };
        let pivot = if caption.pivot { " data-pivot=\"\"" } else { "" };
        let in_full: String =
            caption.lines.iter().map(|it| format!("\n{}", escape(&it.1))).collect();
        let out = &mut self.shapes;
        *out += &format!(
            r#"<g class="{class}" data-step="{name}" data-kind="{kind}"{when}{pivot} transform="translate({left} {y})"><title>{name}{in_full}</title>"#
        );
        if kind == "loop" {
            *out += &format!(
                r#"<rect class="stack" x="4" y="4" width="{width}" height="{height}" rx="8"/>"#
            );
        }
        *out += &format!(r#"<rect class="box" width="{width}" height="{height}" rx="8"/>"#);
        let room = width - 2 * PADDING;
        let name = escape(&fit(&caption.name, (room - BADGE) as f32 / NAME_SIZE));
        *out += &format!(r#"<text class="name" x="{PADDING}" y="24">{name}</text>"#);
        *out += &format!(r#"<text class="badge" x="{}" y="24"></text>"#, width - PADDING);
        for ((role, line), row) in caption.lines.iter().zip(1..) {
            let (line, y) = (escape(&fit(line, room as f32 / LINE_SIZE)), 24 + row * LINE);
            *out += &format!(r#"<text class="{role}" x="{PADDING}" y="{y}">{line}</text>"#);
        }
        if caption.pivot {
            *out += &format!(
                r#"<g class="pivot" transform="translate({} -8)"><rect width="52" height="16" rx="8"/><text x="26" y="12">PIVOT</text></g>"#,
                width - 62
            );
        }
        *out += "</g>\n";
    }

    fn pill(&mut self, kind: &str, text: &str, x: i32, y: i32, room: i32) {
        let shown = fit(text, (room - PILL) as f32 / LINE_SIZE);
        let width = (ems(&shown) * LINE_SIZE) as i32 + PILL;
        self.shapes += &format!(
            r#"<g class="terminal" data-kind="{kind}"><title>{}</title><rect x="{}" y="{y}" width="{width}" height="{PILL}" rx="14"/><text x="{x}" y="{}">{}</text></g>"#,
            escape(text),
            x - width / 2,
            y + 18,
            escape(&shown),
        );
        self.shapes += "\n";
    }

    fn arrow(&mut self, x: i32, from: i32, to: i32) {
        self.lines += &format!("M{x} {from}V{}m-4 -5l4 5l4 -5", to - 2);
    }
}

fn escape(text: &str) -> String {
    let text = if text.contains(['\u{fffe}', '\u{ffff}']) { one_line(text) } else { text.into() };
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
