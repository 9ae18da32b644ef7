//! The service of `protocols/users.avpr`, kept in memory.

use std::collections::HashMap;
use std::sync::Mutex;

use avro_ipc::{Context, SystemError};

avro_ipc::include_protocol!("protocols/users.avpr");

/// The users that have been created, by their ids.
#[derive(Debug, Default)]
pub struct Users(Mutex<HashMap<i64, User>>);

impl UserService for Users {
    async fn get_user(&self, _: &Context, user_id: i64) -> Result<User, GetUserError> {
        let user = self.0.lock().unwrap().get(&user_id).cloned();
        Ok(user.ok_or(UserNotFound { user_id })?)
    }

    async fn create_user(&self, _: &Context, user: User) -> Result<i64, SystemError> {
        let id = user.id;
        self.0.lock().unwrap().insert(id, user);
        Ok(id)
    }
}
