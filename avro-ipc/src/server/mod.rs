//! The server's side: from a transport to a handler.
//!
//! A transport makes one [`Acceptor`] from a [`Responder`], and asks it for the state of each
//! connection that it accepts. A [`Dispatcher`] runs that connection's handlers.

mod acceptor;
mod dispatcher;
mod handler;
mod over_service;
mod reaper;
mod responder;
mod router;
mod runner;
mod running;
mod stateless;
mod turnstile;

pub use self::acceptor::Acceptor;
pub use self::dispatcher::Dispatcher;
pub use self::responder::Responder;
pub use self::router::Router;
pub use self::running::Running;
pub use self::stateless::StatelessConnection;
