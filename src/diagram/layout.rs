//! How much room each step takes, in pixels.

use super::caption::{Caption, captions, ems};
use crate::definition::{Definition, StepIndex, StepKind};

pub(super) const NAME_SIZE: f32 = 14.0;
pub(super) const LINE_SIZE: f32 = 12.0;
pub(super) const LINE: i32 = 18;
pub(super) const PADDING: i32 = 14;
/// Between steps, and between branches.
pub(super) const GAP: i32 = 28;
/// Kept free beside a step's name.
pub(super) const BADGE: i32 = 48;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(crate) width: i32,
    pub(crate) height: i32,
}

pub(super) struct Layout {
    pub(crate) captions: Vec<Caption>,
    sizes: Vec<Size>,
}

impl Layout {
    pub(crate) fn of(definition: &Definition) -> Self {
        let captions = captions(definition);
        let cards = captions.iter().zip(&definition.steps).filter(|it| it.1.members().is_empty());
        let widest = cards.map(|(caption, _)| text_width(caption)).max().unwrap_or(0);
        let card_width = (widest + 2 * PADDING).clamp(200, 320);
        let mut layout = Self { sizes: vec![Size::default(); captions.len()], captions };
        // A group comes before its members.
        for (index, step) in definition.steps.iter().enumerate().rev() {
            let lines = LINE * layout.captions[index].lines.len() as i32;
            let content = match &step.kind {
                StepKind::Parallel(branches) => layout.row(branches),
                StepKind::Sequence(steps) => layout.column(steps),
                _ => {
                    layout.sizes[index] = Size { width: card_width, height: 38 + lines };
                    continue;
                }
            };
            let height = layout.header(index) + content.height + PADDING;
            layout.sizes[index] = Size { width: content.width + 2 * PADDING, height };
        }
        layout
    }

    pub(crate) fn size(&self, step: StepIndex) -> Size {
        self.sizes[step]
    }

    /// The room for a group's name and condition.
    pub(crate) fn header(&self, group: StepIndex) -> i32 {
        let caption = &self.captions[group];
        let arrow = if caption.kind == "sequence" { PADDING } else { 0 };
        32 + LINE * caption.lines.len() as i32 + arrow
    }

    pub(crate) fn column(&self, steps: &[StepIndex]) -> Size {
        let sizes = || steps.iter().map(|&step| self.sizes[step]);
        let width = sizes().map(|size| size.width).max().unwrap_or(0);
        Size { width, height: sizes().map(|size| size.height + GAP).sum::<i32>() - GAP }
    }

    /// With room above to fork and below to join.
    pub(crate) fn row(&self, branches: &[StepIndex]) -> Size {
        let sizes = || branches.iter().map(|&step| self.sizes[step]);
        let height = sizes().map(|size| size.height).max().unwrap_or(0) + 2 * GAP;
        Size { width: sizes().map(|size| size.width + GAP).sum::<i32>() - GAP, height }
    }
}

fn text_width(caption: &Caption) -> i32 {
    let lines = caption.lines.iter().map(|(_, line)| (ems(line) * LINE_SIZE).ceil() as i32);
    lines.fold((ems(&caption.name) * NAME_SIZE).ceil() as i32 + BADGE, i32::max)
}
