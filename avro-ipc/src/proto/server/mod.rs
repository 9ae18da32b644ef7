//! A server's side: reading calls, deciding when each starts, and sending the answers back.

mod admission;
mod answer;
mod connection;
mod costs;
mod drain;
mod head;
mod health;
mod lateness;
mod lifetime;
mod replies;
mod session;

pub use self::admission::{Admission, Backlog, Next, Policy, Started, Work};
pub use self::answer::Answer;
pub(crate) use self::answer::{Body, Envelope, Failure};
pub use self::connection::{Probe, ServerConnection, Token, is_hang_up};
pub use self::costs::Costs;
pub use self::drain::InTransit;
pub(crate) use self::head::Head;
pub use self::health::Health;
pub(crate) use self::lateness::too_late;
pub use self::lifetime::Lifetime;
pub use self::session::{Accepted, Job, Session};
