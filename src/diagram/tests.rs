use super::{mermaid, svg};
use crate::definition::Definition;

const SAGA: &str = r#"
saga: trip
steps:
  - step: book
    parallel:
      - {step: '<b>"&', participant: air, action: Book, compensation: Cancel}
      - step: stay
        when: ${input.nights > 0}
        steps:
          - {step: 호텔_예약, participant: hotel, action: Hold, compensation: Release, for_each: '${input.rooms}'}
          - {step: pause, sleep: 10m}
  - {step: approval, wait: Approved, topic: approvals, timeout: 2h}
  - {step: charge, participant: payment, action: Charge, pivot: true}
  - {step: announce, publish: Booked, topic: trips, with: {}}
on_compensated:
  - {step: apologise, publish: Refused, topic: trips, with: {}}
"#;

fn saga(text: &str) -> Definition {
    Definition::parse("trip.yaml", text).unwrap()
}

/// The left and top of a step's box.
fn corner(picture: &str, name: &str) -> (i32, i32) {
    let (_, rest) = picture.split_once(&format!("data-step=\"{name}\"")).unwrap();
    let inside = rest.split_once("translate(").unwrap().1.split_once(')').unwrap().0;
    let (x, y) = inside.split_once(' ').unwrap();
    (x.parse().unwrap(), y.parse().unwrap())
}

#[test]
fn branches_stand_side_by_side_and_steps_below_each_other() {
    let picture = svg(&saga(SAGA));
    let (flight, stay) = (corner(&picture, "&lt;b&gt;&quot;&amp;"), corner(&picture, "stay"));
    assert!(flight.1 == stay.1 && flight.0 + 200 < stay.0);
    let tops = ["호텔_예약", "pause", "approval", "charge", "announce", "apologise"];
    assert!(tops.map(|name| corner(&picture, name).1).is_sorted_by(|a, b| a + 56 < *b));
    assert_eq!(picture.matches("<g class=\"step\"").count(), 7);
}

#[test]
fn only_the_first_pivot_is_marked() {
    assert_eq!(svg(&saga(SAGA)).matches(">PIVOT<").count(), 1);
    assert_eq!(mermaid(&saga(SAGA)).matches(":::pivot").count(), 1);
}

#[test]
fn names_stay_text() {
    assert!(!svg(&saga(SAGA)).contains("<b>"));
    assert!(mermaid(&saga(SAGA)).contains("s1(\"<b>#60;b#62;#34;#38;</b>"));
}

#[test]
fn a_long_name_is_cut_short_and_kept_whole_in_the_tooltip() {
    let name = "長".repeat(80);
    let picture = svg(&saga(&SAGA.replace("pause", &name)));
    assert!(picture.contains(&format!("<title>{name}")) && picture.contains("長…</text>"));
}

#[test]
fn mermaid_forks_and_joins() {
    let chart = mermaid(&saga(SAGA));
    for edge in ["start --> s1", "start --> s3", "s3 --> s4", "s1 & s4 --> s5", "undone --> s8"] {
        assert!(chart.contains(edge), "{edge} is not in {chart}");
    }
}
