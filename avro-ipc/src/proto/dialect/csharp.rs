//! Apache Avro for C#.
//!
//! | It differs | So a client |
//! |---|---|
//! | Its server has Netty framing, but answers in order and numbers its answers from 1 | Sees that in the handshake, and then matches [by count](crate::proto::framing::Matching::ByCount) |
//! | Its server answers BOTH to every protocol, so it may disagree unseen on what is one-way | Parts calls by pings, whose answers alone are empty |

/// Whether a server numbers its answers itself. Handshakes are sent with the serial 0, which any
/// other server repeats.
pub(super) fn counts_its_answers(answers: u32, last_serial: u32) -> bool {
    last_serial == answers
}
