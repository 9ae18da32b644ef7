//! What a mock answers. Every reply is made and checked before the server starts.

use std::collections::HashMap;
use std::path::PathBuf;

use avro_ipc::SystemError;
use avro_ipc::dynamic::{HandlerError, Sampler, Value, find_message};
use avro_ipc::schema::{Message, Protocol};

use crate::console::Console;
use crate::container;
use crate::failure::{CliResult, Failure};
use crate::flags::key_value;
use crate::input::{self, Datum, Encoding};

/// After a message's name, marks its reply as a value of its union of errors.
const ERROR_SUFFIX: &str = ":error";

#[derive(clap::Args)]
pub(super) struct ReplyOptions {
    /// A JSON object that maps MESSAGE to its response, or MESSAGE:error to an error
    #[arg(long, value_name = "FILE")]
    replies: Option<PathBuf>,
    /// One more such entry; its value is JSON, or @ and a JSON or container file
    #[arg(long, value_name = "MESSAGE=JSON", value_parser = key_value)]
    reply: Vec<(String, String)>,
    /// The seed of the sample replies that the other messages get
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

enum Reply {
    Response(Value),
    /// A declared error, or the text of a system error.
    Error(Value),
}

pub(super) struct Replies(HashMap<String, Reply>);

impl ReplyOptions {
    pub(super) fn prepare(
        &self,
        protocol: &Protocol,
        encoding: Encoding,
        console: &Console,
    ) -> CliResult<Replies> {
        let mut replies = HashMap::new();
        let mut add = |key: &str, datum: Datum<'_>| {
            let failing =
                key.strip_suffix(ERROR_SUFFIX).filter(|_| protocol.message(key).is_none());
            let message = find_message(protocol, failing.unwrap_or(key))?;
            let reply = match failing {
                Some(_) => datum.read(message.errors(), encoding, console).map(Reply::Error),
                None => datum.read(message.response(), encoding, console).map(Reply::Response),
            };
            let reply = reply.map_err(|failure| {
                failure.about(format_args!("the reply to {}", message.name()))
            })?;
            replies.insert(message.name().to_owned(), reply);
            CliResult::Ok(())
        };

        if let Some(path) = &self.replies {
            let refuse = |text| Failure::input(text).about(input::name(path));
            if container::is_container(path) {
                return Err(refuse(
                    "a container file does not say which message it answers: use --reply MESSAGE=@FILE",
                ));
            }
            let json = input::json_file(path)?;
            for (key, value) in json
                .as_object()
                .ok_or_else(|| refuse("expected an object that maps messages to replies"))?
            {
                add(key, Datum::Json(value.clone()))
                    .map_err(|failure| failure.about(input::name(path)))?;
            }
        }
        for (key, argument) in &self.reply {
            add(key, Datum::parse(argument)?)?;
        }
        for message in protocol.messages() {
            replies.entry(message.name().to_owned()).or_insert_with(|| {
                Sampler::new(self.seed).sample(message.response()).map_or_else(
                    |error| {
                        Reply::Error(format!("the mock has no sample response: {error}").into())
                    },
                    Reply::Response,
                )
            });
        }
        Ok(Replies(replies))
    }
}

impl Replies {
    pub(super) fn answer(&self, message: &Message) -> Result<Value, HandlerError> {
        match &self.0[message.name()] {
            Reply::Response(response) => Ok(response.clone()),
            Reply::Error(Value::String(text)) => Err(SystemError::new(text.clone()).into()),
            Reply::Error(declared) => Err(HandlerError::Declared(declared.clone())),
        }
    }
}
