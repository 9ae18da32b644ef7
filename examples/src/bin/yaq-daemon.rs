//! A yaq daemon for a simulated monochromator, with a property and an `ndarray`.
//!
//! Run `yaq-daemon yaq://127.0.0.1:39000`. In Python, `yaqc.Client(39000)` then drives it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use avro_ipc::{Context, Map, SystemError};
use avro_ipc_transports::Server;

avro_ipc::include_protocol!("protocols/monochromator.avpr");

/// It is at its destination at once, so it is never busy.
struct Grating(Mutex<f64>);

impl Grating {
    fn wavelength(&self) -> MutexGuard<'_, f64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn turn(&self, choose: impl FnOnce(f64) -> f64) -> Result<f64, SystemError> {
        let mut wavelength = self.wavelength();
        let destination = choose(*wavelength);
        if !(200.0..=1100.0).contains(&destination) {
            return Err(SystemError::new(format!("{destination} nm is not from 200 to 1100")));
        }
        *wavelength = destination;
        Ok(destination)
    }
}

impl Monochromator for Grating {
    async fn id(&self, _: &Context) -> Result<Map<Option<String>>, SystemError> {
        let entries = [("name", "grating"), ("kind", "monochromator")];
        Ok(entries.into_iter().map(|(key, value)| (key.to_owned(), Some(value.into()))).collect())
    }

    async fn busy(&self, _: &Context) -> Result<bool, SystemError> {
        Ok(false)
    }

    async fn get_units(&self, _: &Context) -> Result<Option<String>, SystemError> {
        Ok(Some("nm".into()))
    }

    async fn get_position(&self, _: &Context) -> Result<f64, SystemError> {
        Ok(*self.wavelength())
    }

    async fn get_destination(&self, _: &Context) -> Result<f64, SystemError> {
        Ok(*self.wavelength())
    }

    async fn set_position(&self, _: &Context, position: f64) -> Result<(), SystemError> {
        self.turn(|_| position).map(drop)
    }

    async fn set_relative(&self, _: &Context, distance: f64) -> Result<f64, SystemError> {
        self.turn(|wavelength| wavelength + distance)
    }

    async fn get_passband(&self, _: &Context) -> Result<Ndarray, SystemError> {
        let middle = *self.wavelength();
        let data = [middle - 0.5, middle + 0.5].into_iter().flat_map(f64::to_le_bytes).collect();
        // NumPy's name for little-endian floats of eight bytes.
        Ok(Ndarray { shape: vec![2], typestr: "<f8".into(), data, version: 3 })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "yaq://127.0.0.1:39000".into());
    let server = Server::bind(url).await?;
    println!("listening on {}", server.url());
    Ok(server.serve(MonochromatorServer::new(Grating(Mutex::new(500.0)))).await?)
}
