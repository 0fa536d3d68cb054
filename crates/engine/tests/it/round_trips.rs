//! What a commit costs on a distant PostgreSQL server.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use canon_hash::json;
use home::Env;
use testkit::Link;

use crate::rig::{Rig, call_by};

const POLICY: &str = "rule = [
  {id = 'each', kind = 'RateLimit', max = 1000, window = '1h', per = 'session'},
  {id = 'all', kind = 'RateLimit', max = 1000, window = '1h', per = 'all'},
  {id = 'taint', kind = 'BlockAfter', after = ['read_inbox']},
  {id = 'approve', kind = 'RequireApproval', tools = ['refund']},
]";

#[test]
#[ignore = "needs an empty PostgreSQL database: cargo xtask interop postgres"]
fn a_commit_takes_three_round_trips_whatever_it_holds() {
    let url = std::env::var("CRUX_JEV_TEST_DATABASE_URL").unwrap();
    let link = Link::to(&url, Duration::from_millis(60));
    let env = Env::default().with("CRUX_JEV_DATABASE_URL", link.url());
    let rig = Rig::with_env(POLICY, env);
    // Each round adds a tool to half of the sessions. The others open a request, then join it.
    let round_trips = |members: usize, round: usize| {
        let start = Barrier::new(members);
        let govern = |member: usize| {
            let (tool, outcome) = match member % 2 {
                0 => (format!("tool{round}"), "allow"),
                _ => ("refund".into(), "escalate"),
            };
            let args = json!({"order": member, "part": round / 2});
            let call = call_by("bot", &format!("s{member}"), &tool, args);
            start.wait();
            assert_eq!(rig.outcome(&call), outcome);
        };
        link.take_round_trips();
        thread::scope(|scope| {
            for member in 0..members {
                scope.spawn(move || govern(member));
            }
        });
        link.take_round_trips()
    };
    // The first commits also prepare statements, and a busy machine can split a batch.
    let fewest = |members, rounds: std::ops::Range<usize>| {
        rounds.map(|round| round_trips(members, round)).min()
    };
    assert_eq!(fewest(48, 0..6), Some(3));
    assert_eq!(fewest(1, 6..9), Some(3));
    let verified = audit::verify_log(&rig.engine, None, false, &|_, _| {});
    assert_eq!(verified.unwrap().records, 6 * 48 + 3);
}
