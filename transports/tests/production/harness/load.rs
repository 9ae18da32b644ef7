//! Many numbered calls, and the check of their outcomes against what the servers ran.

use std::ops::Range;
use std::time::Duration;

use avro_ipc::{Call, Error, ErrorKind};
use tokio::task::JoinSet;

/// Far beyond the timeout of any call. Reaching it means a hang.
const HANG: Duration = Duration::from_secs(60);

pub type Outcomes<T> = Vec<(i64, Result<T, Error>)>;

/// Makes a call for each id, `callers` at a time. Earlier calls go on while `before` runs.
pub async fn drive<T: Send + 'static>(
    ids: Range<i64>,
    callers: usize,
    call: impl Fn(i64) -> Call<T>,
    mut before: impl AsyncFnMut(i64),
) -> Outcomes<T> {
    let (mut running, mut outcomes) = (JoinSet::new(), Vec::new());
    for id in ids {
        if running.len() == callers {
            outcomes.extend(running.join_next().await.map(Result::unwrap));
        }
        before(id).await;
        let call = tokio::time::timeout(HANG, call(id));
        running.spawn(async move { (id, call.await.expect("a call hung").map_err(Error::from)) });
    }
    outcomes.extend(running.join_all().await);
    outcomes
}

#[derive(Debug, Default)]
pub struct Tally {
    pub answered: usize,
    pub unsent: usize,
    pub lost: usize,
    pub timed_out: usize,
}

/// Checks that each call got its own id back or failed honestly, and that none ran twice.
pub fn audit(outcomes: &Outcomes<i64>, mut ran: Vec<i64>) -> Tally {
    ran.sort_unstable();
    assert_eq!(ran.windows(2).find(|pair| pair[0] == pair[1]), None, "a call ran twice");
    let mut tally = Tally::default();
    for (id, outcome) in outcomes {
        let has_run = ran.binary_search(id).is_ok();
        let count = match outcome {
            Ok(reply) => {
                assert_eq!(reply, id, "a call got another's reply");
                assert!(has_run, "call {id} was answered, but did not run");
                &mut tally.answered
            }
            Err(error) => match (error.kind(), error.may_have_been_sent()) {
                (ErrorKind::Connection | ErrorKind::Timeout, false) => {
                    assert!(!has_run, "call {id} ran, but was reported unsent: {error}");
                    &mut tally.unsent
                }
                (ErrorKind::Connection, true) => &mut tally.lost,
                (ErrorKind::Timeout, true) => &mut tally.timed_out,
                _ => panic!("call {id} failed in a way that the network cannot explain: {error:?}"),
            },
        };
        *count += 1;
    }
    tally
}
