//! The ways in which the value of a field is written and read.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::Place;
use super::buffer::{Buffer, Contents, Replay};
use super::format::{is_json, reads_derived_form, writes_derived_form};
use crate::Bytes;
use crate::logical::mapped::Convert;
use crate::schema::Kind;
use crate::typed::Map;
use crate::value::Value;
use crate::value::fit::{Dialect, Fitter};
use crate::value::json::render_scalar;
use crate::value::serde_to_value::to_buffer;

/// One way to write and read a `T`.
pub trait Form<T> {
    /// Writes a value.
    fn write<S: Serializer>(value: &T, out: S, place: Place) -> Result<S::Ok, S::Error>;

    /// Reads a value.
    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<T, D::Error>;
}

/// A value that is to be written in the form `F`.
pub(super) struct Writing<'a, F, T>(&'a T, Place, PhantomData<F>);

impl<'a, F, T> Writing<'a, F, T> {
    pub(super) fn new(value: &'a T, place: Place) -> Self {
        Self(value, place, PhantomData)
    }
}

impl<F: Form<T>, T> Serialize for Writing<'_, F, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        F::write(self.0, out, self.1)
    }
}

/// A value that is to be read in the form `F`. As a visitor, it reads a container `T` in that form.
struct Reading<F, T>(Place, PhantomData<(F, T)>);

impl<F, T> Reading<F, T> {
    fn at(place: Place) -> Self {
        Self(place, PhantomData)
    }
}

impl<'de, F: Form<T>, T> DeserializeSeed<'de> for Reading<F, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        F::read(input, self.0)
    }
}

/// The type's own implementation of serde's traits.
pub struct Derived;

impl<T: Serialize + DeserializeOwned> Form<T> for Derived {
    fn write<S: Serializer>(value: &T, out: S, _: Place) -> Result<S::Ok, S::Error> {
        value.serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D, _: Place) -> Result<T, D::Error> {
        T::deserialize(input)
    }
}

/// A number, `bytes` or a logical type.
pub struct Scalar;

impl<T: Serialize + DeserializeOwned> Form<T> for Scalar {
    fn write<S: Serializer>(value: &T, out: S, place: Place) -> Result<S::Ok, S::Error> {
        if writes_derived_form(&out) {
            return value.serialize(out);
        }
        let value = to_buffer(value).map_err(|error| ser::Error::custom(place.explain(error)))?;
        Contents(&render_scalar(&value)).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<T, D::Error> {
        let is_json = is_json(&input);
        let has_one_form =
            place.ty.logical().is_some() || matches!(place.ty.kind(), Kind::Int | Kind::Long);
        if reads_derived_form(&input) || has_one_form && !is_json {
            return T::deserialize(input);
        }
        let Buffer(mut value) = Buffer::deserialize(input)?;
        // A query string has only text.
        if let (Value::String(text), Kind::Float | Kind::Double) = (&value, place.ty.kind())
            && !is_json
            && let Ok(number) = text.parse::<f64>()
            && number.is_finite()
        {
            value = number.into();
        }
        let fitted = Fitter::new(Dialect::PlainJson).fit(&value, place.ty);
        fitted
            .and_then(|value| value.to_serde())
            .map_err(|error| de::Error::custom(place.explain(error)))
    }
}

/// A `fixed` without a logical type. serde itself stops at arrays of 32.
pub struct ByteArray;

impl<T: FixedBytes> Form<T> for ByteArray {
    fn write<S: Serializer>(value: &T, out: S, place: Place) -> Result<S::Ok, S::Error> {
        Scalar::write(&Bytes::copy_from_slice(value.bytes()), out, place)
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<T, D::Error> {
        let bytes: Bytes = Scalar::read(input, place)?;
        let len = bytes.len();
        T::try_from(bytes.into())
            .map_err(|_| de::Error::invalid_length(len, &"as many bytes as the fixed has"))
    }
}

/// An array of bytes, on the stack or on the heap.
pub trait FixedBytes: TryFrom<Vec<u8>> {
    fn bytes(&self) -> &[u8];
}

impl<const N: usize> FixedBytes for [u8; N] {
    fn bytes(&self) -> &[u8] {
        self
    }
}

impl<const N: usize> FixedBytes for Box<[u8; N]> {
    fn bytes(&self) -> &[u8] {
        &**self
    }
}

/// Another crate's type, as the logical type `L`.
pub struct Converted<L>(PhantomData<L>);

impl<L: Serialize + DeserializeOwned, T: Convert<L>> Form<T> for Converted<L> {
    fn write<S: Serializer>(value: &T, out: S, place: Place) -> Result<S::Ok, S::Error> {
        let logical =
            value.to_logical().map_err(|error| ser::Error::custom(place.explain(error)))?;
        Scalar::write(&logical, out, place)
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<T, D::Error> {
        T::from_logical(Scalar::read(input, place)?)
            .map_err(|error| de::Error::custom(place.explain(error)))
    }
}

/// An array of `F`.
pub struct Items<F>(PhantomData<F>);

impl<F: Form<T>, T> Form<Vec<T>> for Items<F> {
    fn write<S: Serializer>(items: &Vec<T>, out: S, place: Place) -> Result<S::Ok, S::Error> {
        out.collect_seq(items.iter().map(|item| Writing::<F, T>::new(item, place.inside())))
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<Vec<T>, D::Error> {
        input.deserialize_seq(Reading::<Self, Vec<T>>::at(place))
    }
}

impl<'de, F: Form<T>, T> Visitor<'de> for Reading<Items<F>, Vec<T>> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(Reading::<F, T>::at(self.0.inside()))? {
            items.push(item);
        }
        Ok(items)
    }
}

/// A map of `F`.
pub struct Values<F>(PhantomData<F>);

impl<F: Form<T>, T> Form<Map<T>> for Values<F> {
    fn write<S: Serializer>(map: &Map<T>, out: S, place: Place) -> Result<S::Ok, S::Error> {
        let place = place.inside();
        out.collect_map(map.iter().map(|(key, value)| (key, Writing::<F, T>::new(value, place))))
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<Map<T>, D::Error> {
        input.deserialize_map(Reading::<Self, Map<T>>::at(place))
    }
}

impl<'de, F: Form<T>, T> Visitor<'de> for Reading<Values<F>, Map<T>> {
    type Value = Map<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Map<T>, A::Error> {
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            map.insert(key, access.next_value_seed(Reading::<F, T>::at(self.0.inside()))?);
        }
        Ok(map)
    }
}

/// A union of null and `F`. It never needs a tag, but JSON may have one.
pub struct Nullable<F>(PhantomData<F>);

/// The place of the branch that is not null.
fn other_branch(place: Place) -> Place {
    let mut branches = place.ty.as_union().into_iter().flat_map(|union| union.branches());
    let other = branches.find(|branch| !matches!(branch.kind(), Kind::Null));
    Place { ty: other.unwrap_or(place.ty), ..place }
}

impl<F: Form<T>, T> Form<Option<T>> for Nullable<F> {
    fn write<S: Serializer>(value: &Option<T>, out: S, place: Place) -> Result<S::Ok, S::Error> {
        value.as_ref().map(|value| Writing::<F, T>::new(value, other_branch(place))).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D, place: Place) -> Result<Option<T>, D::Error> {
        input.deserialize_option(Reading::<Self, Option<T>>::at(place))
    }
}

impl<'de, F: Form<T>, T> Visitor<'de> for Reading<Nullable<F>, Option<T>> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or null")
    }

    fn visit_none<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_unit<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Option<T>, D::Error> {
        let (place, other) = (self.0, other_branch(self.0));
        let Some(union) = place.ty.as_union().filter(|_| is_json(&input)) else {
            return F::read(input, other).map(Some);
        };
        let Buffer(value) = Buffer::deserialize(input)?;
        // A type of the user's own may have a form that fits no branch.
        let (branch, contents) =
            Fitter::new(Dialect::PlainJson).choose(&value, union).unwrap_or((other.ty, &value));
        if branch.is(other.ty) {
            F::read(Replay::new(contents), other).map(Some)
        } else {
            <()>::deserialize(Replay::new(contents)).map(|()| None)
        }
    }
}
