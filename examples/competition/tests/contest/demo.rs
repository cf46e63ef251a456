use testkit::{Api, Backing, Mode, Process, eventually, in_both_modes, service};

use crate::world::{SERVICES, command, list};

in_both_modes!(the_one_command_plays_a_competition_and_stays_up_twice_over);

async fn the_one_command_plays_a_competition_and_stays_up_twice_over(mode: Mode) {
    let backing = Backing::new(mode).await;
    for round in 1..=2 {
        let mut command = command(&backing);
        command.args(["--port", "0", "--data-dir"]).arg(backing.folder());
        if mode == Mode::Real {
            for name in SERVICES {
                backing.database(name).await;
            }
            command.envs(backing.kafka_env());
            command.env("SAGAMILL_DATABASE_URL", backing.database("orchestrator").await);
            command.env("SAGAMILL_REDIS_URL", service("SAGAMILL_REDIS_URL"));
        }
        let mut demo = Process::spawn(command);
        let played = async || {
            assert_eq!(demo.exited(), None);
            Some(demo.log()).filter(|log| log.contains("Still running"))
        };
        let log = eventually("the play to end", played).await;

        let lines: Vec<String> =
            log.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let source = if mode == Mode::Real { "redis" } else { "sql" };
        for expected in [
            "Barbara registration compensated refused as full: all 5 seats are taken",
            &format!("Grace leads the live board with 119,600 (read from {source})"),
            "1 Grace 119,600 +19.6% RANK_1",
            "2 Ada 112,600 +12.6% RANK_2",
            "3 Barbara 111,200 +11.2% RANK_3",
            "4 Donald 100,000 +0.0% TOP_80",
            "5 Edsger 88,000 -12.0% TOP_100",
        ] {
            assert!(lines.iter().any(|line| line == expected), "no line {expected:?} in\n{log}");
        }
        let address = lines.iter().find_map(|line| line.strip_prefix("orchestrator http://"));
        let runs = Api::new(address.unwrap()).get("/v1/runs?saga=finalization").await;
        assert_eq!(list(&runs["runs"]).len(), round);

        demo.signal("INT");
        assert!(eventually("it to stop", async || demo.exited()).await.success());
    }
}
