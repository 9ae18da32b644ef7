//! The program, run as a user runs it.

mod call;
mod check;
mod containers;
mod describe;
mod generate;
mod load;
mod mock;
mod ping;
mod program;
mod router;
mod udp;
mod usage;
