//! The cart's types on pilota, volo's Thrift codec.
//!
//! They make the calls that volo's generator would emit. Writing them here keeps the generator,
//! and some ninety crates with it, out of the build.

use pilota::FastStr;
use pilota::thrift::{
    ProtocolException, ProtocolExceptionKind, TAsyncInputProtocol, TInputProtocol, TLengthProtocol,
    TLengthProtocolExt, TMessageIdentifier, TOutputProtocol, TOutputProtocolExt, TStructIdentifier,
    TType, ThriftException,
};
use volo_thrift::EntryMessage;

type Result<T> = std::result::Result<T, ThriftException>;

/// A type that a field can have.
trait Field: Sized {
    const TYPE: TType;

    fn write(&self, out: &mut impl TOutputProtocol) -> Result<()>;
    fn read(input: &mut impl TInputProtocol) -> Result<Self>;
    fn length(&self, out: &mut impl TLengthProtocol) -> usize;
}

macro_rules! integer {
    ($integer:ty, $type:ident, $write:ident, $read:ident, $length:ident) => {
        impl Field for $integer {
            const TYPE: TType = TType::$type;

            fn write(&self, out: &mut impl TOutputProtocol) -> Result<()> {
                out.$write(*self)
            }

            fn read(input: &mut impl TInputProtocol) -> Result<Self> {
                input.$read()
            }

            fn length(&self, out: &mut impl TLengthProtocol) -> usize {
                out.$length(*self)
            }
        }
    };
}

integer!(i32, I32, write_i32, read_i32, i32_len);
integer!(i64, I64, write_i64, read_i64, i64_len);

impl Field for FastStr {
    const TYPE: TType = TType::Binary;

    fn write(&self, out: &mut impl TOutputProtocol) -> Result<()> {
        out.write_faststr(self.clone())
    }

    fn read(input: &mut impl TInputProtocol) -> Result<Self> {
        input.read_faststr()
    }

    fn length(&self, out: &mut impl TLengthProtocol) -> usize {
        out.faststr_len(self)
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: TType = TType::List;

    fn write(&self, out: &mut impl TOutputProtocol) -> Result<()> {
        out.write_list(T::TYPE, self, |out, item| item.write(out))
    }

    fn read(input: &mut impl TInputProtocol) -> Result<Self> {
        let count = input.read_list_begin()?.size;
        let mut items = Self::with_capacity(count);
        for _ in 0..count {
            items.push(T::read(input)?);
        }
        input.read_list_end()?;
        Ok(items)
    }

    fn length(&self, out: &mut impl TLengthProtocol) -> usize {
        out.list_len(T::TYPE, self, |out, item| item.length(out))
    }
}

fn invalid(problem: &'static str) -> ThriftException {
    ProtocolException::new(ProtocolExceptionKind::InvalidData, problem).into()
}

/// Defines a Thrift struct whose fields are all required.
macro_rules! record {
    ($name:ident { $($id:literal: $field:ident: $type:ty),* }) => {
        #[derive(Clone)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type),*
        }

        impl Field for $name {
            const TYPE: TType = TType::Struct;

            fn write(&self, out: &mut impl TOutputProtocol) -> Result<()> {
                out.write_struct_begin(&TStructIdentifier::new(stringify!($name)))?;
                $(
                    out.write_field_begin(<$type>::TYPE, $id)?;
                    self.$field.write(out)?;
                    out.write_field_end()?;
                )*
                out.write_field_stop()?;
                out.write_struct_end()
            }

            fn read(input: &mut impl TInputProtocol) -> Result<Self> {
                $(let mut $field = None;)*
                input.read_struct_begin()?;
                loop {
                    let field = input.read_field_begin()?;
                    match (field.id, field.field_type) {
                        (_, TType::Stop) => break,
                        $((Some($id), <$type>::TYPE) => $field = Some(Field::read(input)?),)*
                        _ => return Err(invalid("a field is unknown")),
                    }
                    input.read_field_end()?;
                }
                input.read_struct_end()?;
                Ok(Self { $($field: $field.ok_or_else(|| invalid("a field is missing"))?),* })
            }

            fn length(&self, out: &mut impl TLengthProtocol) -> usize {
                out.struct_begin_len(&TStructIdentifier::new(stringify!($name)))
                    $(+ out.field_begin_len(<$type>::TYPE, Some($id))
                        + self.$field.length(out)
                        + out.field_end_len())*
                    + out.field_stop_len()
                    + out.struct_end_len()
            }
        }
    };
}

record!(CartLine { 1: sku: FastStr, 2: title: FastStr, 3: quantity: i32, 4: price_cents: i64 });
record!(Cart {
    1: token: FastStr, 2: customer: FastStr, 3: address: FastStr, 4: lines: Vec<CartLine>
});
record!(CartRequest { 1: id: i64 });
record!(CartReply { 0: cart: Cart });

benchmark_harness::impl_cart!(FastStr::new);

/// Lets a record be the whole body of a request or a reply.
macro_rules! message {
    ($name:ident) => {
        impl EntryMessage for $name {
            fn encode<T: TOutputProtocol>(&self, out: &mut T) -> Result<()> {
                self.write(out)
            }

            fn decode<T: TInputProtocol>(input: &mut T, _: &TMessageIdentifier) -> Result<Self> {
                Self::read(input)
            }

            /// volo calls this only for a peer that sends no frame lengths.
            async fn decode_async<T: TAsyncInputProtocol>(
                _: &mut T,
                _: &TMessageIdentifier,
            ) -> Result<Self> {
                Err(invalid("the message is not framed"))
            }

            fn size<T: TLengthProtocol>(&self, out: &mut T) -> usize {
                self.length(out)
            }
        }
    };
}

message!(CartRequest);
message!(CartReply);
