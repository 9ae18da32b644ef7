//! The call of the `service` suite: its trace context, the cart that answers it, and their checks.

use anyhow::{Result, ensure};

/// The metadata key of the trace context.
pub const TRACE_KEY: &str = "traceparent";

/// The W3C trace context that every call carries.
pub const TRACEPARENT: &str = "00-6c1e90d4b7a2483f95d0c3e8a17b52f6-3d8f1a6c92e4b705-01";

/// The token, customer and address of every cart.
pub const TEXTS: [&str; 3] = [
    "c7f3a9d2-41be-4c68-9a05-e2d81b6f7c34",
    "customer@example.com",
    "12 Example Street, Exampleton EX1",
];

const PRODUCTS: [(&str, &str); 8] = [
    ("SKU-1048-BLK", "Stainless steel kettle, 1.7 l"),
    ("SKU-2217-WHT", "Porcelain mugs, a set of four"),
    ("SKU-3390-OAK", "Oak chopping board, 40 by 25 cm"),
    ("SKU-4475-RED", "Cast iron casserole with a lid"),
    ("SKU-5506-GRY", "Linen tea towels, pack of three"),
    ("SKU-6631-CLR", "Glass storage jar with a clip"),
    ("SKU-7752-STL", "Bread knife with a 23 cm blade"),
    ("SKU-8869-GRN", "Loose green tea in a 250 g tin"),
];

/// A line's SKU, title, quantity and price in cents.
pub type Line<'a> = (&'a str, &'a str, i32, i64);

/// The lines of a cart. Their prices follow from the id, so no two calls have the same reply.
#[inline]
pub fn lines<'a>(id: i64) -> impl Iterator<Item = Line<'a>> {
    (1..9).zip(&PRODUCTS).map(move |(n, &(sku, title))| (sku, title, n, id + i64::from(n)))
}

/// Checks the trace context that a server received.
#[inline]
pub fn check_trace(received: Option<&[u8]>) -> Result<()> {
    ensure!(received == Some(TRACEPARENT.as_bytes()), "the trace context is {received:?}");
    Ok(())
}

/// Checks every field of the reply to `cart(id)`.
#[inline]
pub fn check<'a>(id: i64, texts: [&str; 3], got: impl Iterator<Item = Line<'a>>) -> Result<()> {
    ensure!(texts == TEXTS && got.eq(lines(id)), "cart({id}) gave a wrong cart");
    Ok(())
}

/// Gives `sample` and `check` to the `Cart` in scope, which has `CartLine`s. The argument is the
/// function that copies a `&str` into the system's own type of string.
#[macro_export]
macro_rules! impl_cart {
    ($text:path) => {
        impl Cart {
            pub(crate) fn sample(id: i64) -> Self {
                let [token, customer, address] = $crate::cart::TEXTS.map($text);
                let lines = $crate::cart::lines(id).map(|(sku, title, quantity, price_cents)| {
                    CartLine { sku: $text(sku), title: $text(title), quantity, price_cents }
                });
                Self { token, customer, address, lines: lines.collect() }
            }

            pub(crate) fn check(&self, id: i64) -> anyhow::Result<()> {
                let lines = self.lines.iter();
                $crate::cart::check(
                    id,
                    [&self.token, &self.customer, &self.address],
                    lines.map(|line| (&*line.sku, &*line.title, line.quantity, line.price_cents)),
                )
            }
        }
    };
}
